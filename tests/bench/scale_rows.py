"""The controller with 200 agents beside 20, and in a long run beside a short one."""

import json
import os
import sys
import time
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from comparison import Runs, interleave
from sandbox import BUILD, CROSSTALK, Background, BenchError, Command, run, sandbox

MANY, FEW = 200, 20
REPEATS = 3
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


@cache
def costs(scenario: str) -> list[list[list[float]]]:
    """Returns each repeat's cost with many agents and with few. All share one lab."""
    return list(json.loads(run([BUILD / "crosstalk-lab", "--light", "--hosts", MANY, "--link",
                                "none", "--", sys.executable, "-B", __file__, scenario], 1800)))


def with_many_agents(scenario: str, place: int) -> Runs:
    many, few = ([cost[place] for cost in side] for side in zip(*costs(scenario)))
    return Runs(many, {f"itself, with {FEW} agents": few})


def soak() -> Runs:
    with sandbox() as box, box.agents([box.sender, box.receiver], [], []) as agents:
        def memory(rounds: int) -> float:
            return cost_of(box.crosstalk(
                agents, "both.toml", "etl.engine=kernel", "plan.warmup=0s", "plan.phase=50ms",
                f"plan.rounds={rounds}",
            ))[MEBIBYTES]

        short = {"itself, with a tenth of the rounds": partial(memory, 20)}
        return interleave(partial(memory, 200), short, REPEATS)


if __name__ == "__main__":
    print(json.dumps([[cost_in_lab(sys.argv[1], hosts) for hosts in (MANY, FEW)]
                      for _ in range(REPEATS)]))
