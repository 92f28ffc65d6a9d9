"""Serves the lab's switch counters as a real exporter would, while a command runs."""

import os
import re
import subprocess
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from string import Template
from urllib.request import ProxyHandler, build_opener

from .service import ENDPOINT
from .settings import CONTROLLER_ADDRESS
from .system import LabError
from .vendor_formats import FORMATS, Format, Metric


@dataclass(frozen=True)
class Sample:
    name: str  # Without the prefix switch_ and the suffix _total.
    labels: dict[str, str]
    value: float


def read_switch() -> list[Sample]:
    with build_opener(ProxyHandler({})).open(ENDPOINT, timeout=5) as answer:
        text = answer.read().decode()
    return [
        Sample(name, dict(re.findall(r'(\w+)="([^"]*)"', labels)), float(value))
        for name, labels, value in re.findall(r"^switch_(\w+?)(?:_total)?{(.*)} (\S+)", text, re.M)
    ]


class VendorExporter:
    """Keeps a copy of the counters for each of the format's update intervals."""

    def __init__(self, vendor: Format) -> None:
        self.vendor = vendor
        first = read_switch()
        intervals = {vendor.seconds, *(each.seconds or vendor.seconds for each in vendor.metrics)}
        self.copies = {seconds: (time.time(), first) for seconds in intervals}
        self.fields: dict[tuple[str, str], dict[str, str]] = {}
        counts: Counter[str] = Counter()
        for sample in first:
            switch, port = sample.labels["switch"], sample.labels["port"]
            if (switch, port) not in self.fields:
                counts[switch] += 1
                name = vendor.port_name.format(index=counts[switch], lane=4 * (counts[switch] - 1))
                self.fields[switch, port] = {"switch": switch, "port": name,
                                             "index": str(counts[switch]),
                                             "peer": sample.labels["peer"].partition("/")[0]}
        self.switches = list(counts)

    def keep_updating(self, seconds: float) -> None:
        due = time.monotonic()
        while True:
            due += seconds
            time.sleep(max(0, due - time.monotonic()))
            # The switch does not answer while it restarts.
            with suppress(OSError):
                self.copies[seconds] = (time.time(), read_switch())

    def lines_of(self, metric: Metric, switches: list[str]) -> list[str]:
        values: dict[str, float] = {}
        for sample in self.copies[metric.seconds or self.vendor.seconds][1]:
            labels = sample.labels
            lacks_priority = "priority" in metric.template and "priority" not in labels
            if sample.name == metric.source and labels["switch"] in switches and not lacks_priority:
                series = Template(metric.template).substitute(
                    self.fields[labels["switch"], labels["port"]], priority=labels.get("priority"))
                values[series] = values.get(series, 0) + sample.value
        # A collector stamps a value when it samples it, even if the switch has not updated it.
        sampled_at = self.copies[self.vendor.seconds][0]
        stamp = f" {sampled_at * 1000:.0f}" if self.vendor.timestamps else ""
        return [f"{series} {int(value * metric.scale) % 2 ** metric.bits}{stamp}"
                for series, value in values.items()]

    def exposition(self, switches: list[str]) -> str:
        lines = [line for metric in self.vendor.metrics for line in self.lines_of(metric, switches)]
        lines += [Template(line).substitute(switch=switch) + " 1"
                  for switch in switches for line in self.vendor.switch_lines]
        lines += [Template(line).substitute(fields) + " 1"
                  for fields in self.fields.values() for line in self.vendor.neighbor_lines
                  if fields["switch"] in switches and fields["peer"] in self.switches]
        return "\n".join([*lines, ""])


def run_with_exporter(preset: str, command: list[str]) -> int:
    if preset not in FORMATS:
        raise LabError(f"there is no preset {preset!r}; choose from {', '.join(FORMATS)}")
    try:
        exporter = VendorExporter(FORMATS[preset])
    except OSError as error:
        raise LabError("this lab has no counters; start one with --qos pfc or --leaves") from error

    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            target = self.path.partition("?target=")[2]
            body = exporter.exposition([target] if target else exporter.switches).encode()
            self.send_response_only(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    server = ThreadingHTTPServer((CONTROLLER_ADDRESS, 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for seconds in exporter.copies:
        threading.Thread(target=exporter.keep_updating, args=[seconds], daemon=True).start()
    url = f"{preset}+http://{CONTROLLER_ADDRESS}:{server.server_port}/metrics"
    urls = [f"{switch}={url}?target={switch}" for switch in exporter.switches]
    listed = ",".join(urls) if exporter.vendor.one_switch_per_url else url
    return subprocess.run(command, env={**os.environ, "CROSSTALK_SWITCHES": listed}).returncode
