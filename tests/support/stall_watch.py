"""Prints a line each time that this machine stalls, or loses much CPU time to its hypervisor.

A thread on each core sleeps again and again. Linux normally wakes it within a few milliseconds,
even on a busy core. A much later wake-up means that a hypervisor took the core away, or that a lab
of dozens of hosts overloaded the kernel. The program ends when its input closes.
"""

import os
import sys
import threading
import time

import psutil

SLEEP = 0.01
SHORTEST_STALL = 0.04
STEAL_SECONDS = 2
LOWEST_STEAL_PERCENT = 5


def report(event):
    os.write(sys.stdout.fileno(), f"{event}\n".encode())


def watch(core):
    os.sched_setaffinity(0, {core})
    before = time.monotonic()
    while True:
        time.sleep(SLEEP)
        now = time.monotonic()
        if now - before > SLEEP + SHORTEST_STALL:
            report(f"the machine stalled for {now - before - SLEEP:.3f} s")
        before = now


def watch_steal():
    while True:
        steal = psutil.cpu_times_percent(interval=STEAL_SECONDS).steal
        if steal >= LOWEST_STEAL_PERCENT:
            report(f"the hypervisor took {steal}% of the CPU time for {STEAL_SECONDS} s")


for each in os.sched_getaffinity(0):
    threading.Thread(target=watch, args=[each], daemon=True).start()
threading.Thread(target=watch_steal, daemon=True).start()
sys.stdin.read()
