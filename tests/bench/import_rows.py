"""The cost of importing a record of 1 GB, against one of 100 MB."""

import json
import runpy
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from comparison import Runs
from report_rows import cost_of

LARGE, SMALL = 1_000_000_000, 100_000_000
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
def costs(name: str) -> list[tuple[float, float]]:
    """Returns the seconds and the peak memory for the large record, and then for the small one."""
    start, repeated, end = parts_of(name)
    found = []
    with TemporaryDirectory(prefix="crosstalk-bench-") as folder:
        for size in (LARGE, SMALL):
            with Path(folder, "record").open("w") as file:
                file.writelines([start, *[repeated] * (size // len(repeated)), end])
            found.append(cost_of("import", Path(folder, "record")))
    return found


def time(name: str) -> Runs:
    (large, _), (small, _) = costs(name)
    return Runs([large], {"itself, with 100 MB": [small]})


def memory(name: str) -> Runs:
    return Runs([costs(name)[0][1]], {})
