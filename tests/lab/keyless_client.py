"""Holds 900 connections to a lab's agent without its key, and sends junk on a third of them."""

import os
import socket
import sys
import time

HELLO_IN_CLEAR = b"\0\0\0\6\0\0\0\3\x92\2\x90"
UNFINISHED_TLS_RECORD = b"\x16\x03\x01\x40\x00"
JUNK = [b"GET / HTTP/1.0\r\n\r\n", UNFINISHED_TLS_RECORD, os.urandom(500), HELLO_IN_CLEAR]

held = []
for number in range(900):
    held.append(socket.create_connection((sys.argv[1], int(sys.argv[2]))))
    if number % 3 == 0:
        held[-1].send(JUNK[number % len(JUNK)])
print("held", flush=True)
time.sleep(30)
