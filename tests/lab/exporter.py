"""Serves made-up switch metrics. The URL's path selects a vendor's names, or a fault."""

import os
import re
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import ProxyHandler, build_opener


def in_other_names():
    """SONiC's counters through gNMI: the priority is in the name, and no peers are given."""
    text = build_opener(ProxyHandler({})).open(os.environ["CROSSTALK_SWITCHES"]).read().decode()
    lines = []
    for name, port, priority, value in re.findall(
        r'^switch_(\w+)_total{.*port="swp(\d)".*priority="(\d)"} (\S+)', text, re.MULTILINE
    ):
        labels = f'interface="Ethernet{port}"'
        if name == "pausing_seconds":
            lines.append(f"PFC_{priority}_TX_DURATION{{{labels}}} {float(value) * 1e6} 1700000000")
        elif name.startswith("bytes"):
            lines.append(f'octets{{{labels},way="{name[6:]}",queue="UC{priority}"}} {value}')
    return "\n".join(lines).encode() + b"\n"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/silent":
            time.sleep(30)
        bodies = {"/vendor": in_other_names, "/garbage": lambda: os.urandom(3000)}
        self.send_response(200 if self.path in bodies else 503)
        self.end_headers()
        self.wfile.write(bodies.get(self.path, bytes)())

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
print("serving", flush=True)
server.serve_forever()
