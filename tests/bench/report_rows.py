"""The cost of a page for 256 NICs, at ten million samples against a tenth of them."""

import os
import subprocess
import time
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from comparison import Runs
from sandbox import BUILD, CROSSTALK, BenchError, run

MANY, FEW = 10_000_000, 1_000_000
REPEATS = 3
BASELINE = "itself, with a tenth of the samples"


def cost_of(*arguments: str | Path) -> tuple[float, float]:
    """Returns the seconds that a command of crosstalk took, and its peak memory in MiB."""
    began = time.monotonic()
    process = subprocess.Popen(["timeout", "300", CROSSTALK, *arguments],
                               stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise BenchError(f"`crosstalk {' '.join(map(str, arguments))}` failed")
    return time.monotonic() - began, usage.ru_maxrss / 1024


@cache
def costs() -> dict[int, list[tuple[float, float]]]:
    """Returns the cost of a page in each round, by the number of samples."""
    found: dict[int, list[tuple[float, float]]] = {MANY: [], FEW: []}
    with TemporaryDirectory(prefix="crosstalk-bench-") as folder:
        for samples in found:
            run([BUILD / "simulated-run", Path(folder, f"{samples}.db"), samples])
        for _ in range(REPEATS):
            for samples, rounds in found.items():
                rounds.append(cost_of("report", Path(folder, f"{samples}.db"), "--html", "-"))
    return found


def time_for_each_sample() -> Runs:
    many, few = ([seconds / samples * 1e6 for seconds, _ in costs()[samples]]
                 for samples in (MANY, FEW))
    return Runs(many, {BASELINE: few})


def memory() -> Runs:
    many, few = ([mebibytes for _, mebibytes in costs()[samples]] for samples in (MANY, FEW))
    return Runs(many, {BASELINE: few})
