"""Serves the byte counters and port speeds of a routed fabric's switches, as OpenMetrics."""

import ctypes
import os
import socketserver
from http.server import BaseHTTPRequestHandler
from typing import TextIO

from .isolation import NEW_NETWORK, libc
from .routed import NAMESPACES
from .service import METRICS_PORT, READY
from .settings import CONTROLLER_ADDRESS, Settings
from .system import LabError
from .wiring import Port, Wiring

# The columns of /proc/net/dev, counted from after the interface's name.
COLUMNS = {"bytes_received": 0, "bytes_sent": 8}


def open_counters(switch: str) -> TextIO:
    """Enters the switch's namespace. The returned file keeps showing that namespace's counters."""
    with open(NAMESPACES / switch) as namespace:
        if libc.setns(namespace.fileno(), NEW_NETWORK) != 0:
            raise LabError(f"cannot enter {switch}: {os.strerror(ctypes.get_errno())}")
    return open("/proc/thread-self/net/dev")


def exposition(ports: list[Port], files: dict[str, TextIO]) -> str:
    counts = {}
    for switch, file in files.items():
        file.seek(0)
        for line in file.readlines()[2:]:
            name, numbers = line.split(":")
            counts[switch, name.strip()] = numbers.split()
    labels = {
        port: f'{{switch="{port.switch}",port="{port.name}",peer="{port.peer}"}}' for port in ports
    }
    lines = ["# TYPE switch_speed_bps gauge"]
    lines += [f"switch_speed_bps{labels[port]} {port.rate if port.up else 0}"
              for port in ports if port.rate]
    for name, column in COLUMNS.items():
        lines.append(f"# TYPE switch_{name} counter")
        lines += [f"switch_{name}_total{labels[port]} {counts[port.switch, port.name][column]}"
                  for port in ports]
    return "\n".join([*lines, "# EOF\n"])


def serve(_arguments: list[str]) -> int:
    settings = Settings.load()
    ports = Wiring(settings).ports
    files: dict[str, TextIO] = {}

    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            body = exposition(ports, files).encode()
            self.send_response_only(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    socketserver.TCPServer.allow_reuse_address = True
    server = socketserver.TCPServer((CONTROLLER_ADDRESS, METRICS_PORT), Handler)
    files.update({switch: open_counters(switch) for switch in settings.switch_names})
    print(READY, flush=True)
    server.serve_forever()
    return 0
