"""The cost of importing a record of 1 GB, against one of 100 MB."""

import json
import runpy
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from comparison import Runs
from report_rows import cost_of

LARGE, SMALL = 1_000_000_000, 100_000_000
REPEATS = 3
RECORDS = runpy.run_path(str(Path(__file__).parents[1] / "support/records.py"))


def parts_of(name: str) -> tuple[str, str, str]:
    """Returns a record's start, the part that is repeated, and its end."""
    if name == "spark":
        return "", RECORDS["spark_log"]({f"w{host}": 1 << 20 for host in range(100)}), ""
    if name == "nccl":
        return RECORDS["nccl_log"](0), RECORDS["nccl_call"](0, "AllReduce", 1 << 20) * 1000, ""
    # As in real traces, about one event in a hundred is a collective.
    step = RECORDS["kineto_events"](0)
    events = step + 400 * [{**step[1], "args": {"grid": [64, 1, 1], "stream": 7}}]
    return '{"traceEvents":[', json.dumps(events)[1:-1] + ",", "{}]}"


@cache
def costs(name: str) -> dict[int, list[tuple[float, float]]]:
    """Returns the seconds and the peak memory of each round, by the record's size."""
    found: dict[int, list[tuple[float, float]]] = {LARGE: [], SMALL: []}
    start, repeated, end = parts_of(name)
    with TemporaryDirectory(prefix="crosstalk-bench-") as folder:
        for size in found:
            with Path(folder, str(size)).open("w") as file:
                file.writelines([start, *[repeated] * (size // len(repeated)), end])
        for _ in range(REPEATS):
            for size, rounds in found.items():
                rounds.append(cost_of("import", Path(folder, str(size))))
    return found


def time(name: str) -> Runs:
    large, small = ([seconds for seconds, _ in costs(name)[size]] for size in (LARGE, SMALL))
    return Runs(large, {"itself, with 100 MB": small})


def memory(name: str) -> Runs:
    return Runs([mebibytes for _, mebibytes in costs(name)[LARGE]], {})
