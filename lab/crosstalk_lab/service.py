"""Restarts the process that serves the switches' counters: crosstalk-switch or the exporter."""

import os
import signal
import time

from .settings import CONTROLLER_ADDRESS, STATE, Settings
from .system import LabError, start

METRICS_PORT = 9100
ENDPOINT = f"http://{CONTROLLER_ADDRESS}:{METRICS_PORT}/metrics"
LOG = STATE / "switch.log"
PROCESS = "switch"
READY = "switching"
TIMEOUT_SECONDS = 10


def has_ended(process_id: int) -> bool:
    return not os.path.exists(f"/proc/{process_id}")


def restart(settings: Settings, command: list[str]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    before = settings.process_ids.get(PROCESS)
    if before is not None and not has_ended(before):
        os.kill(before, signal.SIGKILL)
        while not has_ended(before) and time.monotonic() < deadline:
            time.sleep(0.01)
    LOG.write_text("")
    process = start(command, LOG)
    settings.process_ids[PROCESS] = process.pid
    while READY not in LOG.read_text():
        if process.poll() is not None or time.monotonic() > deadline:
            raise LabError(f"the switch did not start: {LOG.read_text().strip()}")
        time.sleep(0.01)
