"""The cost of a page for 256 NICs, at ten million samples against a tenth of them."""

import os
import subprocess
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Callable

from comparison import Runs, interleave
from sandbox import BUILD, CROSSTALK, BenchError, run

MANY, FEW = 10_000_000, 1_000_000


def make_page(database: Path) -> tuple[float, float]:
    """Returns the seconds that it took, and its peak memory in MiB."""
    began = time.monotonic()
    process = subprocess.Popen(["timeout", "300", CROSSTALK, "report", database, "--html", "-"],
                               stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise BenchError(f"no page could be made of {database}")
    return time.monotonic() - began, usage.ru_maxrss / 1024


def beside_a_tenth(figure: Callable[[Path, int], float]) -> Runs:
    with TemporaryDirectory(prefix="crosstalk-bench-") as folder:
        runs = []
        for samples in (MANY, FEW):
            database = Path(folder, f"{samples}.db")
            run([BUILD / "simulated-run", database, samples])
            runs.append(partial(figure, database, samples))
        return interleave(runs[0], {"itself, with a tenth of the samples": runs[1]}, repeats=3)


def time_for_each_sample() -> Runs:
    return beside_a_tenth(lambda database, samples: make_page(database)[0] / samples * 1e6)


def memory() -> Runs:
    return beside_a_tenth(lambda database, _: make_page(database)[1])
