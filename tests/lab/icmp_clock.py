"""Prints lower and upper bounds on how far ahead a host's time of day is, in microseconds.

Its kernel tells the time itself, in whole milliseconds, in answer to an ICMP timestamp request.
"""

import socket
import struct
import sys
import time

DAY = 86_400e6
REQUEST = struct.pack("!BBH16x", 13, 0, 0xFFFF - (13 << 8))

channel = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP)
channel.settimeout(5)
channel.connect((sys.argv[1], 0))
least, most = -DAY, DAY
for _ in range(50):
    sent = time.time() * 1e6
    channel.send(REQUEST)
    (millis,) = struct.unpack_from("!I", channel.recv(100), 20 + 12)
    took = time.time() * 1e6 - sent
    ahead = (millis * 1000 - sent + DAY / 2) % DAY - DAY / 2
    least, most = max(least, ahead - took), min(most, ahead + 1000)
print(least, most)
