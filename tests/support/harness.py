"""Drives the built programs as a user would."""

import json
import os
import re
import signal
import sqlite3
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import jsonschema
import psutil

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
CROSSTALK = BUILD / "crosstalk"
CROSSTALK_LAB = BUILD / "crosstalk-lab"
EXAMPLES = ROOT / "examples"
LENIENT = ("--profile", ROOT / "tests/lab/lenient.toml")
SUMMARY_SCHEMA = json.loads((ROOT / "docs/summary.schema.json").read_text())
INCONCLUSIVE = 4
PIPES = dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def run(*command, timeout=300, input="", **options):
    return subprocess.run(list(map(str, command)), timeout=timeout, input=input, **PIPES, **options)


def refusal(*arguments, **options):
    done = run(CROSSTALK, *arguments, **options)
    assert (done.returncode, done.stdout) == (2, "")
    return done.stderr


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"not within {seconds} s"
        time.sleep(0.05)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def read_until(stream, text):
    seen = ""
    while text not in seen:
        line = stream.readline()
        assert line, f"{text!r} never came:\n{seen}"
        seen += line
    return seen


def overrides(settings):
    """Of two settings of one key, only the later is given."""
    by_key = {setting.partition("=")[0]: setting for setting in settings}
    return [word for setting in by_key.values() for word in ("--set", setting)]


def explanation_of(done):
    """A command's messages, and the parts of its JSON that say why it got its verdict."""
    return "\n".join([done.stderr, *re.findall(r'"(?:reason|evidence)": ?".*?"', done.stdout)[:20]])


class LimitedByHosts(AssertionError):
    """A run should have reached a verdict, but its hosts were short of CPU time."""


def summary_of(done, status=0):
    if done.returncode == INCONCLUSIVE and status != INCONCLUSIVE and any(
            finding["code"] == "generator_limited"
            for finding in json.loads(done.stdout).get("findings", [])):
        raise LimitedByHosts(explanation_of(done))
    assert done.returncode == status, explanation_of(done)
    return json.loads(done.stdout)


def sweep_rows(table):
    return [line.split() for line in table.splitlines() if not line.startswith("#")]


def total_of(run_folder, counter):
    query = "SELECT sum(value) FROM counters WHERE name = ?"
    return sqlite3.connect(run_folder / "run.db").execute(query, [counter]).fetchone()[0]


def causes_in(summary):
    """Maps each finding's code to its places, except generator_limited, which the CPU decides."""
    causes = {}
    for finding in summary["findings"]:
        if finding["code"] != "generator_limited":
            causes.setdefault(finding["code"], []).extend(finding["where"])
    return causes


class Lab:
    """A running crosstalk-lab, into whose namespaces commands are sent."""

    def __init__(self, folder, *options):
        self.folder = folder
        holder = 'echo "$CROSSTALK_HOSTS $CROSSTALK_KEY_FILE $CROSSTALK_SWITCHES"; exec cat'
        self.process = subprocess.Popen(
            [CROSSTALK_LAB, *options, "--", "sh", "-c", holder],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
        )
        line = read_until(self.process.stdout, "\n")
        self.hosts, self.key_file, self.switches = line.rstrip("\n").split(" ")
        self.first_process = psutil.Process(self.process.pid).children()[0]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.end(signal.SIGKILL)

    def end(self, ending):
        """Ends the lab with a signal, and checks that none of its processes is left."""
        if self.process.returncode is None:
            processes = psutil.Process(self.process.pid).children(recursive=True)
            self.process.send_signal(ending)
            # Its input stays open meanwhile, or the command would end the lab by itself.
            self.process.wait(timeout=30)
            wait_until(lambda: not any(map(is_alive, processes)), seconds=10)
            self.process.communicate()

    def within(self, *command):
        return [
            "nsenter", f"--target={self.first_process.pid}", "--user", "--preserve-credentials",
            "--mount", "--net", "--pid", "env", f"--chdir={self.folder}",
            f"PATH={os.environ['PATH']}:/usr/sbin", f"CROSSTALK_HOSTS={self.hosts}",
            f"CROSSTALK_KEY_FILE={self.key_file}", f"CROSSTALK_SWITCHES={self.switches}",
            *map(str, command),
        ]

    def run(self, *command, **options):
        return run(*self.within(*command), **options)

    def check(self, *command, **options):
        done = self.run(*command, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def on(self, host, *command):
        return [CROSSTALK_LAB, "exec", host, "--", *command]

    def start(self, *command):
        """Starts a command in the lab. Send signals to `.inner`, which is the command itself."""
        process = subprocess.Popen(self.within(*command), stdin=subprocess.DEVNULL, **PIPES)
        outer = psutil.Process(process.pid)

        def has_started_or_ended():
            process.inner = next(iter(outer.children()), None)
            return process.inner or process.poll() is not None

        wait_until(has_started_or_ended)
        return process

    def scenario(self, path, *settings, flags=()):
        return [CROSSTALK, "run", path, "--json", *overrides(settings), *flags]

    def measure(self, path, *settings, flags=(), status=0):
        summary = summary_of(self.run(*self.scenario(path, *settings, flags=flags)), status)
        jsonschema.validate(summary, SUMMARY_SCHEMA)
        return summary

    def measure_without_switches(self, path, *settings, flags=()):
        """Runs a scenario without reading any switch's counters."""
        command = self.scenario(path, *settings, flags=flags)
        return summary_of(self.run("env", "CROSSTALK_SWITCHES=", *command))

    def doctor(self, *flags, status):
        return summary_of(self.run(CROSSTALK, "doctor", "--json", *flags), status)

    def paths(self, *flags, status=0):
        return summary_of(self.run(CROSSTALK, "paths", "--json", *flags), status)

    def rewire(self, *shape, faults=()):
        self.check(CROSSTALK_LAB, "rewire", *shape)
        if faults:
            self.check(CROSSTALK_LAB, "fault", *faults)

    def accepting(self, *flags):
        return [CROSSTALK, "accept", "--quick", "--roce-dscp", 26, "--tcp-dscp", "CS1", "--json",
                *flags]

    def accept(self, *flags, status=0):
        return summary_of(self.run(*self.accepting(*flags)), status)

    def set_fabric(self, *qos, faults=("none",)):
        self.check(CROSSTALK_LAB, "fault", "none")
        self.check(CROSSTALK_LAB, "qos", *qos)
        self.check(CROSSTALK_LAB, "fault", *faults)

    def agent_of(self, host):
        listening = f"198.19.0.{host[1:]}:7471"
        for process in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if listening in process.cmdline():
                    return process
        raise AssertionError(f"{host} has no agent")

    def wait_for_idle_agents(self, hosts=("h1", "h2", "h3")):
        """Each agent notices the end of a run by itself, so one may still be busy with it."""
        wait_until(lambda: not any(self.agent_of(host).children() for host in hosts), seconds=10)

    def add_agent(self, host, port, *flags, under=(), program=CROSSTALK):
        """Starts another agent on a host. Returns its --hosts entry and its process id there."""
        address = f"198.19.0.{host[1:]}:{port}"
        agent = self.start(*self.on(
            host, "sh", "-c", 'echo $$; exec "$@"', "sh", *under, program, "agent",
            "--listen", address, *flags,
        ))
        process_id = agent.stdout.readline().strip()
        read_until(agent.stderr, "listening")
        return f"{host}={address}", process_id

    def allocations_under_load(self, host, agent_flags, other_hosts, *scenario):
        """Counts the allocations of a new agent's poll threads while 2 MB cross the switch."""
        path = "/run/allocations"
        entry, _ = self.add_agent(host, 7510, *agent_flags, under=[
            "env", f"LD_PRELOAD={BUILD}/liballocation-counter.so", f"ALLOCATION_COUNTS={path}",
        ])
        process = self.start(*self.scenario(
            *scenario, flags=["--hosts", ",".join([entry, *other_hosts])]
        ))
        read_until(process.stderr, "Load:")
        counts = []
        for _ in range(2):
            enough = self.bytes_through_switch() + 2_000_000
            wait_until(lambda: self.bytes_through_switch() > enough)
            text = self.check(*self.on(host, "od", "-An", "-td8", path))
            counts.append(list(map(int, text.split())))
        assert json.loads(process.communicate(timeout=60)[0])["complete"]
        (before, others), (after, _) = counts
        assert others > 100, "the counter is not in place"
        return after - before

    def drop(self, devices, match=""):
        """Drops, and counts, what arrives on the switch's `devices` and fits an nftables match."""
        self.check("nft", "-f", "-", input=f"""table netdev faults {{ chain cut {{
            type filter hook ingress devices = {{ {devices} }} priority 0;
            {match} counter drop; }}; }}""")

    def bytes_through_switch(self):
        links = json.loads(self.check("ip", "-json", "-stats", "link", "show", "master", "fabric"))
        return sum(link["stats64"]["tx"]["bytes"] for link in links)

    def received_by(self, device):
        """The counters of one of the switch's own interfaces."""
        (link,) = json.loads(self.check("ip", "-json", "-stats", "link", "show", "dev", device))
        return link["stats64"]["rx"]

    def is_quiet(self):
        """Allows for the kilobyte of multicast reports that a new lab's bridge sends."""
        before = self.bytes_through_switch()
        time.sleep(0.5)
        return self.bytes_through_switch() - before < 4000

    @contextmanager
    def capture(self, snap_length=0, switch=None):
        """Yields a function that, once the block has ended, gives rows of tshark's fields."""
        path = self.folder / f"switch-{time.monotonic_ns()}.pcap"
        command = ["dumpcap", "-q", "-i", "any" if switch else "fabric", "-B", "64",
                   "-s", snap_length, "-w", path]
        dumpcap = self.start(*(self.on(switch, *command) if switch else command))
        read_until(dumpcap.stderr, "File:")

        def fields(display_filter, *names):
            done = run(
                "tshark", "-n", "-r", path, "-Y", display_filter, "-T", "fields",
                "-o", "tcp.check_checksum:TRUE", "-o", "ip.check_checksum:TRUE",
                "-E", "occurrence=f", *[word for name in names for word in ("-e", name)],
            )
            assert done.returncode == 0, done.stderr
            return [tuple(line.split("\t")) for line in done.stdout.splitlines()]

        try:
            yield fields
            time.sleep(0.6)  # dumpcap takes packets from the kernel in batches.
        finally:
            dumpcap.inner.send_signal(signal.SIGINT)
            report = dumpcap.communicate(timeout=30)[1]
        assert "(100.0%)" in report, f"the capture dropped packets: {report}"
