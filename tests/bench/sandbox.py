"""Two hosts in network namespaces with no route out, joined by a veth, each with one core."""

import json
import os
import select
import subprocess
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Iterator, Sequence

BUILD = Path(__file__).resolve().parents[2] / "build"
CROSSTALK = BUILD / "crosstalk"
SECONDS = 1  # The length of each measured run, after its warm-up.

Command = Sequence[object]


class BenchError(Exception):
    pass


def run(command: Command, timeout: float = 120) -> str:
    words = list(map(str, command))
    try:
        done = subprocess.run(words, capture_output=True, text=True, timeout=timeout, input="")
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchError(str(error)) from error
    if done.returncode != 0:
        raise BenchError(f"{' '.join(words)} failed:\n{done.stderr or done.stdout}")
    return done.stdout


class Background:
    """A process whose output is read as it comes."""

    def __init__(self, command: Command) -> None:
        self.process = subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.unread = ""

    def __enter__(self) -> "Background":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait(timeout=30)

    def read_until(self, text: str, timeout: float = 60) -> str:
        assert self.process.stdout
        deadline = time.monotonic() + timeout
        while text not in self.unread:
            wait = max(0, deadline - time.monotonic())
            ready = select.select([self.process.stdout], [], [], wait)[0]
            more = os.read(self.process.stdout.fileno(), 65536) if ready else b""
            if not more:
                raise BenchError(f"{self.process.args!r} never said {text!r}:\n{self.unread}")
            self.unread += more.decode(errors="replace")
        before, _, self.unread = self.unread.partition(text)
        return before


@dataclass(frozen=True)
class Host:
    holder: int  # A process in its namespaces.
    address: str
    cpu: int

    def command(self, *words: object) -> Command:
        return ["nsenter", f"--target={self.holder}", "--user", "--preserve-credentials", "--net",
                "env", f"PATH={os.environ['PATH']}:/usr/sbin", *words]

    def pinned(self, *words: object) -> Command:
        return self.command("taskset", "--cpu-list", self.cpu, *words)


@dataclass(frozen=True)
class Agent:
    entry: str  # For --hosts.
    process_id: int


@dataclass(frozen=True)
class Sandbox:
    sender: Host
    receiver: Host
    folder: Path

    @contextmanager
    def agents(self, hosts: Sequence[Host], *flags: Command) -> Iterator[list[Agent]]:
        """h1 on the sender's core and h2 on the receiver's, each with its own flags, if any."""
        with ExitStack() as stack:
            agents = []
            for index, (host, core) in enumerate(zip(hosts, (self.sender, self.receiver))):
                listen = f"{host.address}:{7471 + index}"
                agent = stack.enter_context(Background(host.command(
                    "taskset", "--cpu-list", core.cpu, "env", f"RUNTIME_DIRECTORY={self.folder}",
                    CROSSTALK, "agent", "--listen", listen, "--key-file", self.folder / "key",
                    *(flags[index] if flags else ["--cores", core.cpu]),
                )))
                agent.read_until("listening")
                agents.append(Agent(f"h{index + 1}={listen}", agent.process.pid))
            yield agents

    def crosstalk(self, agents: list[Agent], scenario: str, *settings: str) -> Command:
        timing = [f"plan.phase={SECONDS}s", "plan.warmup=300ms"]
        out = self.folder / f"run-{time.monotonic_ns()}"
        return self.sender.command(
            CROSSTALK, "run", Path(__file__).with_name(scenario), "--json", "--out", out,
            "--hosts", ",".join(agent.entry for agent in agents), "--key-file", self.folder / "key",
            *(word for each in (*timing, *settings) for word in ("--set", each)),
        )


def figures_of(output: str) -> Any:
    """Returns the only workload's results, after checking that its data all arrived intact."""
    (workload,) = json.loads(output)["workloads"].values()
    alone = workload["alone"]
    if workload.get("wrong", 0) != 0 or alone["bytes_sent"] != alone["bytes_received"]:
        raise BenchError(f"the run lost or damaged data:\n{output}")
    return alone


@contextmanager
def sandbox(mtu: int = 1500) -> Iterator[Sandbox]:
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        raise BenchError("each side needs a core; run it under `taskset -c 0,1`")
    hold = ["sh", "-c", "echo ready; exec cat"]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="crosstalk-bench-")))
        first = stack.enter_context(Background(["unshare", "--map-root-user", "--net", *hold]))
        first.read_until("ready")
        sender = Host(first.process.pid, "198.18.0.1", cpus[0])
        second = stack.enter_context(Background(sender.command("unshare", "--net", *hold)))
        second.read_until("ready")
        receiver = Host(second.process.pid, "198.18.0.2", cpus[1])
        run(sender.command("ip", "link", "add", "eth0", "type", "veth", "peer", "name", "eth0",
                           "netns", receiver.holder))
        for host in (sender, receiver):
            run(host.command("sh", "-ec", f"""ip link set lo up; ip link set eth0 mtu {mtu} up
                                              ip address add {host.address}/24 dev eth0"""))
        run([CROSSTALK, "keygen", folder / "key"])
        yield Sandbox(sender, receiver, folder)
