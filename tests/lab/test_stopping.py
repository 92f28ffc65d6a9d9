"""Stopping the load waits for nothing: not a log, a terminal, a switch or another process.

Each test judges by the bytes that cross the lab's switch.
"""

import json
import os
import pty
import signal
import subprocess
import sys
import termios
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from harness import CROSSTALK, is_alive, overrides, read_until, run, wait_until

LONG_PHASE = "plan.phase=60s"
SCENARIO = """
checks = ["training.slowdown.mean <= 100"]

[plan]
rounds = 1
warmup = "100ms"
phase = "200ms"

[[collective]]
name = "training"
size = "64KiB"
transport = "tcp"

[[shuffle]]
name = "etl"
engine = "kernel"
rate = "20Mb/s"
"""
STEADY = """
[plan]
rounds = 1
warmup = "100ms"

[[shuffle]]
name = "etl"
engine = "kernel"
rate = "20Mb/s"
"""
# A switch that answers until the file "hang" exists.
SWITCH = """
import http.server, os, time
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if os.path.exists("hang"):
            print("hanging", flush=True)
            time.sleep(60)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'switch_crc_errors_total{port="swp1"} 0\\n')
    def log_message(self, *_):
        pass
server = http.server.ThreadingHTTPServer(("127.0.0.1", 9200), Handler)
print("serving", flush=True)
server.serve_forever()
"""


def steady(*settings, flags=(), extra=""):
    Path("steady.toml").write_text(STEADY + extra)
    return [CROSSTALK, "run", "steady.toml", "--out", "kept", *overrides(settings), *flags]


def wait_for_load(lab):
    enough = lab.bytes_through_switch() + 1_000_000
    wait_until(lambda: lab.bytes_through_switch() > enough)


def assert_load_ends(lab, within, action):
    """Nothing may cross the switch from `within` seconds after the action."""
    assert not lab.is_quiet(), "there was no load to stop"
    deadline = time.monotonic() + within
    action()
    while True:
        began = time.monotonic()
        if lab.is_quiet():
            return
        assert began < deadline, f"load was still flowing after {within} s"
        if deadline - time.monotonic() < 0.6:  # The last look begins at the deadline.
            time.sleep(max(0, deadline - time.monotonic()))


def stored_state(name="summary.json"):
    wait_until(Path("kept/report.html").exists, seconds=10)
    return json.loads(Path("kept", name).read_text())


class Terminal:
    """A command whose output and errors go to a terminal that can be paused, as by Ctrl-S."""

    def __init__(self, lab, *command):
        self.screen, self.device = pty.openpty()
        self.process = subprocess.Popen(lab.within(*command), stdin=subprocess.DEVNULL,
                                        stdout=self.device, stderr=self.device)
        wait_until(psutil.Process(self.process.pid).children)
        self.inner = psutil.Process(self.process.pid).children()[0]
        os.set_blocking(self.screen, False)
        self.text = ""

    def pause(self):
        termios.tcflow(self.device, termios.TCOOFF)

    def resume(self):
        termios.tcflow(self.device, termios.TCOON)

    def shows(self, text):
        with suppress(BlockingIOError):
            self.text += os.read(self.screen, 65536).decode(errors="replace")
        return text in self.text


@contextmanager
def agents_with_blocked_logs(lab):
    """Yields flags for two new agents. Each has a line that it cannot write to its terminal."""
    terminals = [Terminal(lab, *lab.on(f"h{n}", CROSSTALK, "agent", "--nic", "eth0",
                                       "--listen", f"198.19.0.{n}:7500")) for n in (1, 2)]
    for terminal in terminals:
        wait_until(lambda: terminal.shows("listening"))
    hosts = ["--hosts", "h1=198.19.0.1:7500,h2=198.19.0.2:7500"]

    def block():
        for terminal in terminals:
            terminal.pause()
        run(CROSSTALK, "keygen", "other")
        assert "another key" in lab.run(CROSSTALK, "doctor", *hosts, "--key-file", "other").stderr

    yield hosts, block
    for terminal in terminals:
        assert not terminal.shows("another key")
        terminal.resume()
        wait_until(lambda: terminal.shows("another key"))


@pytest.mark.parametrize("ending, within", [
    (signal.SIGINT, 1), pytest.param(signal.SIGKILL, 10, marks=pytest.mark.long),
], ids=["interrupted", "killed"])
def test_blocked_agent_logs_keep_no_load_on(light, ending, within):
    with agents_with_blocked_logs(light) as (hosts, block):
        process = light.start(*steady(LONG_PHASE, flags=hosts))
        wait_for_load(light)
        block()
        assert_load_ends(light, within, lambda: process.inner.send_signal(ending))


@pytest.mark.long
def test_a_run_ends_on_time_though_its_agents_cannot_log(light):
    with agents_with_blocked_logs(light) as (hosts, block):
        process = light.start(*steady("plan.phase=5s", "plan.deadline=1s", flags=hosts))
        wait_for_load(light)
        assert_load_ends(light, 7, block)
        assert process.wait(timeout=30) == 0


def test_an_interrupt_stops_the_load_and_saves_results_on_a_paused_terminal(light):
    terminal = Terminal(light, *steady(LONG_PHASE))
    wait_for_load(light)
    terminal.pause()
    time.sleep(0.7)  # The progress line is drawn twice a second.
    assert_load_ends(light, 1, lambda: terminal.inner.send_signal(signal.SIGINT))
    assert not stored_state()["complete"]
    assert terminal.process.wait(timeout=15) == 130


@pytest.mark.long
def test_a_run_ends_on_time_on_a_paused_terminal_and_loses_no_text(light):
    terminal = Terminal(light, *steady("plan.phase=2s"))
    wait_for_load(light)
    assert_load_ends(light, 4, terminal.pause)
    assert stored_state()["complete"] and is_alive(terminal.inner)
    terminal.resume()
    wait_until(lambda: terminal.shows("Results are in kept"))
    assert terminal.process.wait(timeout=15) == 0


def start_run_whose_switch_hangs(lab):
    switch = lab.start(sys.executable, "-c", SWITCH)
    read_until(switch.stdout, "serving")
    process = lab.start(*steady(LONG_PHASE, extra="""
        [[switch]]
        name = "leaf"
        url = "http://127.0.0.1:9200/metrics"
        timeout = "30s"
    """))
    wait_for_load(lab)
    Path("hang").touch()
    read_until(switch.stdout, "hanging")
    return process


@pytest.mark.parametrize("ending, within, status", [
    (signal.SIGINT, 1, 130),
    pytest.param(signal.SIGKILL, 10, -signal.SIGKILL, marks=pytest.mark.long),
], ids=["interrupted", "killed"])
def test_a_hanging_switch_keeps_no_load_on(light, ending, within, status):
    process = start_run_whose_switch_hangs(light)
    assert_load_ends(light, within, lambda: process.inner.send_signal(ending))
    assert process.wait(timeout=10) == status


@pytest.mark.long
def test_a_broken_run_stops_its_load_before_it_waits_for_a_hanging_switch(light):
    process = start_run_whose_switch_hangs(light)
    assert_load_ends(light, 4, light.agent_of("h2").kill)
    time.sleep(3)  # By now the other agents have been halted.
    process.inner.send_signal(signal.SIGINT)
    assert process.wait(timeout=10) == 3 and not stored_state()["complete"]


@pytest.mark.parametrize("ending", [signal.SIGHUP,
                                    pytest.param(signal.SIGTERM, marks=pytest.mark.long)],
                         ids=["hangup", "terminate"])
def test_repeated_signals_stop_the_load_and_the_results_are_still_saved(light, ending):
    process = light.start("env", "--default-signal=HUP", *steady(LONG_PHASE))
    wait_for_load(light)

    def signal_until_saved():
        while not Path("kept/report.html").exists() and is_alive(process.inner):
            process.inner.send_signal(ending)
            time.sleep(0.005)

    assert_load_ends(light, 1, signal_until_saved)
    assert process.wait(timeout=15) == 130 and not stored_state()["complete"]


@pytest.mark.long
def test_a_hangup_does_not_stop_a_run_under_nohup(light):
    process = light.start("nohup", *steady("plan.phase=2s"))
    wait_for_load(light)
    process.inner.send_signal(signal.SIGHUP)
    assert process.wait(timeout=30) == 0 and stored_state()["complete"]


def test_an_interrupt_between_two_trials_of_a_budget_is_not_lost(light):
    Path("s.toml").write_text(SCENARIO)
    process = light.start(CROSSTALK, "budget", "s.toml", "--out", "kept",
                          *overrides(["plan.warmup=0s", "plan.phase=20ms"]))
    # The first trial's summary is written after its agents were released.
    deadline = time.monotonic() + 60
    while not Path("kept/run-01/summary.json").exists():
        assert time.monotonic() < deadline and process.poll() is None
    process.inner.send_signal(signal.SIGINT)
    assert process.wait(timeout=15) == 130
    assert "interrupted" in json.dumps(stored_state("budget.json"))
    assert light.is_quiet()


@pytest.mark.long
@pytest.mark.parametrize("command, saved", [
    (["sweep", "--transport", "tcp", "-b", "8M", "-e", "8M", "-n", "1000", "--html", "page.html"],
     "page.html"),
    (["budget", "s.toml", "--set", LONG_PHASE, "--out", "kept"], "kept/budget.json"),
    (["accept", "--transport", "tcp", "--roce-dscp", 26, "--tcp-dscp", 0, "--only", "soak",
      "--soak", "60s", "--out", "kept"], "kept/accept.json"),
], ids=["sweep", "budget", "accept"])
def test_every_command_that_loads_stops_at_a_hangup_and_saves_its_results(light, command, saved):
    Path("s.toml").write_text(SCENARIO)
    terminal = Terminal(light, "env", "--default-signal=HUP", CROSSTALK, *command)
    wait_for_load(light)
    terminal.pause()
    assert_load_ends(light, 1, lambda: terminal.inner.send_signal(signal.SIGHUP))
    assert terminal.process.wait(timeout=20) == 130 and Path(saved).stat().st_size > 0


@pytest.mark.long
def test_a_frozen_controller_keeps_no_load_on_though_the_agents_cannot_log(light):
    with agents_with_blocked_logs(light) as (hosts, block):
        process = light.start(*steady(LONG_PHASE, flags=hosts))
        wait_for_load(light)
        block()
        assert_load_ends(light, 10, process.inner.suspend)
        process.kill()


def test_workers_stop_by_themselves_when_their_agents_and_controller_are_frozen(light):
    process = light.start(*steady(LONG_PHASE))
    wait_for_load(light)
    frozen = [process.inner, *(light.agent_of(f"h{n}") for n in (1, 2, 3))]
    assert_load_ends(light, 10, lambda: [each.suspend() for each in frozen])
    process.kill()
