"""Relays the TCP connections that nftables redirects to it, and flips a bit in each."""

import socket
import sys
import threading
from contextlib import suppress

SO_ORIGINAL_DST = 80


def pass_on(source, target, flip_at):
    with suppress(OSError):
        while data := bytearray(source.recv(65536)):
            if 0 <= flip_at < len(data):
                data[flip_at] ^= 1
            flip_at -= len(data)
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


listener = socket.create_server(("", int(sys.argv[1])))
print("listening", flush=True)
while True:
    caller = listener.accept()[0]
    meant = caller.getsockopt(socket.SOL_IP, SO_ORIGINAL_DST, 16)
    callee = socket.socket()
    callee.connect((socket.inet_ntoa(meant[4:8]), int.from_bytes(meant[2:4], "big")))
    for arguments in ((caller, callee, int(sys.argv[2])), (callee, caller, -1)):
        threading.Thread(target=pass_on, args=arguments, daemon=True).start()
