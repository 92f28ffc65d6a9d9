"""Prints how long this machine stalled, in seconds, each time that it does.

A thread on each core sleeps again and again. Linux normally wakes it within a few milliseconds,
even on a busy core. A much later wake-up means that a hypervisor took the core away, or that a lab
of dozens of hosts overloaded the kernel. The program ends when its input closes.
"""

import os
import sys
import threading
import time

SLEEP = 0.01
SHORTEST_STALL = 0.04


def watch(core):
    os.sched_setaffinity(0, {core})
    before = time.monotonic()
    while True:
        time.sleep(SLEEP)
        now = time.monotonic()
        if now - before > SLEEP + SHORTEST_STALL:
            os.write(sys.stdout.fileno(), f"{now - before - SLEEP:.3f}\n".encode())
        before = now


for each in os.sched_getaffinity(0):
    threading.Thread(target=watch, args=[each], daemon=True).start()
sys.stdin.read()
