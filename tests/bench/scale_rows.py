"""The controller with 200 agents beside 20, and in a long run beside a short one."""

import json
import os
import select
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from comparison import Runs, interleave
from sandbox import BUILD, CROSSTALK, Background, BenchError, Command, run, sandbox

MANY, FEW = 200, 20
HEARTBEAT_BYTES = 30  # An empty frame, in a TLS record of its own.
SECONDS, MEBIBYTES = 0, 1  # Indexes into a (seconds, MiB) pair.
SCENARIOS: dict[str, list[object]] = {
    "ring": [Path(__file__).with_name("ring.toml"), "--set=training.transport=tcp",
             "--set=training.channels=1", "--set=training.size=64KiB"],
    "shuffle": [Path(__file__).parents[1] / "lab/many.toml"],
}


def cost_of(command: Command) -> tuple[float, float]:
    """The time until a run's first load, and the controller's peak memory over all of it."""
    began = time.monotonic()
    with Background(command) as controller:
        controller.read_until("Load:", timeout=300)
        seconds = time.monotonic() - began
        controller.read_until('"verdict"', timeout=600)
        assert controller.process.stdout
        controller.process.stdout.read()
        _, status, usage = os.wait4(controller.process.pid, 0)
    if status != 0:
        raise BenchError(f"the run failed:\n{controller.unread}")
    return seconds, usage.ru_maxrss / 1024


def cost_in_lab(scenario: str, hosts: int) -> tuple[float, float]:
    entries = os.environ["CROSSTALK_HOSTS"].split(",")[:hosts]
    with TemporaryDirectory() as folder:
        return cost_of([CROSSTALK, "run", *SCENARIOS[scenario], "--set=plan.warmup=0s", "--json",
                        "--hosts", ",".join(entries), "--out", f"{folder}/run"])


def bytes_without_heartbeats(stream: bytes) -> int:
    """Heartbeats grow with a phase's duration, which 200 agents on two cores prolong."""
    total = start = 0
    while start < len(stream):
        size = 5 + int.from_bytes(stream[start + 3:start + 5], "big")  # One TLS record.
        total += 0 if size == HEARTBEAT_BYTES else size
        start += size
    return total


def relay(listener: socket.socket, agent_address: str) -> int:
    """Forwards one controller's connection, and returns the bytes that the agent received."""
    host, port = agent_address.rsplit(":", 1)
    received = b""
    with listener.accept()[0] as controller, socket.create_connection((host, int(port))) as agent:
        while ready := select.select([controller, agent], [], [], 60)[0]:
            source = ready[0]
            try:
                data = source.recv(1 << 16)
                (agent if source is controller else controller).sendall(data)
            except ConnectionError:
                break
            if not data:
                break
            received += data if source is controller else b""
    return bytes_without_heartbeats(received)


def control_bytes_in_run(hosts: int, rounds: int) -> int:
    first, *others = os.environ["CROSSTALK_HOSTS"].split(",")[:hosts]
    name, address = first.split("=")
    with (socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool,
          TemporaryDirectory() as folder):
        listener.settimeout(60)
        received = pool.submit(relay, listener, address)
        entries = [f"{name}=127.0.0.1:{listener.getsockname()[1]}", *others]
        run([CROSSTALK, "run", *SCENARIOS["ring"], "--set=plan.warmup=0s", "--set=plan.phase=100ms",
             f"--set=plan.rounds={rounds}", "--hosts", ",".join(entries), "--out", f"{folder}/run"],
            600)
        return received.result()


def control_bytes_in_phase(hosts: int) -> float:
    """The difference between two runs leaves out what is sent only once, such as the plan."""
    extra_phases = 2
    return (control_bytes_in_run(hosts, 1 + extra_phases)
            - control_bytes_in_run(hosts, 1)) / extra_phases


def in_large_lab(task: str) -> str:
    return run([BUILD / "crosstalk-lab", "--light", "--hosts", MANY, "--link", "none", "--",
                sys.executable, "-B", __file__, task], 900)


def control_bytes() -> Runs:
    many, few = json.loads(in_large_lab("control"))
    return Runs([many], {f"itself, with {FEW} agents": [few]})


@cache
def costs(scenario: str) -> list[list[float]]:
    """Returns the cost with many agents and with few. Both share one lab."""
    return list(json.loads(in_large_lab(scenario)))


def with_many_agents(scenario: str, place: int) -> Runs:
    many, few = ([cost[place]] for cost in costs(scenario))
    return Runs(many, {f"itself, with {FEW} agents": few})


def soak() -> Runs:
    with sandbox() as box, box.agents([box.sender, box.receiver], [], []) as agents:
        def memory(rounds: int) -> float:
            return cost_of(box.crosstalk(
                agents, "both.toml", "etl.engine=kernel", "plan.warmup=0s", "plan.phase=50ms",
                f"plan.rounds={rounds}",
            ))[MEBIBYTES]

        short = {"itself, with a tenth of the rounds": partial(memory, 20)}
        return interleave(partial(memory, 200), short, repeats=1)


def measure_in_lab(task: str) -> object:
    if task == "control":
        return [control_bytes_in_phase(hosts) for hosts in (MANY, FEW)]
    return [cost_in_lab(task, hosts) for hosts in (MANY, FEW)]


if __name__ == "__main__":
    print(json.dumps(measure_in_lab(sys.argv[1])))
