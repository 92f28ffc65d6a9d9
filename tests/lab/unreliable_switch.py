"""A switch of a light lab's three hosts that has counted for an hour. The path chooses its fault.

It follows the lab's bridge, to know when the load runs.
"""

import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

SLOW_REFRESH = 0.7
LOAD_SECONDS = 2.1


def bridged_bytes():
    lines = Path("/proc/net/dev").read_text().splitlines()
    return sum(int(line.split(":")[1].split()[0]) for line in lines if "-eth0:" in line)


class Switch:
    def __init__(self):
        self.load_began = None
        self.faults_left = ["zeros", "cached"]
        self.idle_bytes = bridged_bytes()

    def watch(self):
        while bridged_bytes() < self.idle_bytes + 200_000:
            time.sleep(0.005)
        self.load_began = time.monotonic()

    def loaded_for(self, now):
        return min(max(now - self.load_began, 0), LOAD_SECONDS) if self.load_began else 0

    def text(self, now, errors_at=(), factor=1):
        loaded = self.loaded_for(now)
        lines = []
        for port in (1, 2, 3):
            errors = sum(port == 1 and loaded > at for at in errors_at)
            counts = {"bytes_sent": 1e12 + 2.5e6 * loaded, "crc_errors": 500 + errors,
                      "pausing_seconds": 3600 + 0.01 * loaded}
            lines += [f'switch_{name}_total{{port="p{port}",peer="h{port}"}} {factor * count}'
                      for name, count in counts.items()]
        lines += [f'switch_crc_errors_total{{port="x{port}"}} 0' for port in range(100)]
        return "\n".join(lines) + "\n"

    def answer(self, path):
        """None stands for an error."""
        now = time.monotonic()
        if path == "/slow":
            return self.text(now - now % SLOW_REFRESH, errors_at=(0.01, 1.9))
        if path == "/fails" and self.loaded_for(now) > 1.5:
            return None
        if path == "/glitches" and self.faults_left:
            if self.loaded_for(now) > 1.6 - 0.6 * (len(self.faults_left) - 1):
                is_zeros = self.faults_left.pop(0) == "zeros"
                return self.text(now, factor=0) if is_zeros else self.text(now - 0.6)
        return self.text(now)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        text = switch.answer(path) if query == "token=SECRET" else None
        self.send_response(200 if text else 500)
        self.end_headers()
        self.wfile.write((text or "").encode())

    def log_message(self, *_):
        pass


switch = Switch()
threading.Thread(target=switch.watch, daemon=True).start()
server = HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
print("serving", flush=True)
server.serve_forever()
