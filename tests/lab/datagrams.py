"""Sends or receives numbered UDP datagrams, to measure a link without crosstalk.

`send ADDRESS COUNT` sends them in batches, each as one GSO packet. `receive` prints the number and
the kernel's arrival time of each, as JSON, once its input has ended and no more are arriving.
"""

import json
import select
import socket
import struct
import sys
import time

PORT = 9000
SIZE = 1000
BATCH = 10
UDP_SEGMENT = 103
SO_TIMESTAMPNS = 35
IP_RECVERR = 11


def send(udp: socket.socket, address: str, count: int) -> None:
    udp.setsockopt(socket.SOL_UDP, UDP_SEGMENT, SIZE)
    # With this option, a drop that the kernel knows of makes the call fail.
    udp.setsockopt(socket.SOL_IP, IP_RECVERR, 1)
    for first in range(0, count, BATCH):
        batch = [number.to_bytes(SIZE, "big") for number in range(first, first + BATCH)]
        udp.sendto(b"".join(batch), (address, PORT))
        time.sleep(0.001)


def receive(udp: socket.socket) -> None:
    udp.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
    udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4_000_000)
    udp.bind(("", PORT))
    print("ready", flush=True)
    arrivals = []
    while True:
        if select.select([udp], [], [], 0.2)[0]:
            data, ((_, _, stamp),), _, _ = udp.recvmsg(SIZE, 64)
            seconds, nanoseconds = struct.unpack("qq", stamp)
            arrivals.append((int.from_bytes(data, "big"), seconds + nanoseconds / 1e9))
        elif select.select([sys.stdin], [], [], 0)[0]:
            break
    print(json.dumps(arrivals))


with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as own_socket:
    if sys.argv[1] == "send":
        send(own_socket, sys.argv[2], int(sys.argv[3]))
    else:
        receive(own_socket)
