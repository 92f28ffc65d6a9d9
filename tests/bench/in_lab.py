"""Within a lab of two guests: the verbs ring beside ib_write_bw -b, or beside itself unsampled."""

import json
import re
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from comparison import interleave
from sandbox import CROSSTALK, Background, BenchError, figures_of, run

SECONDS = 6
PERFTEST_FLAGS = ["-s 65536 -t 16", "-s 262144 -t 8 -q 2"]
PERFTEST_BYTES = 16 << 20


def on(host: str, *words: object) -> list[object]:
    return ["crosstalk-lab", "exec", host, "--", *words]


def ring_alone(*settings: str, before: tuple[str, ...] = ()) -> Any:
    with TemporaryDirectory() as folder:
        return figures_of(run([
            *before, CROSSTALK, "run", Path(__file__).with_name("ring.toml"), "--json", "--out",
            f"{folder}/run", *(word for setting in settings for word in ("--set", setting)),
        ]))


def ours() -> float:
    """Returns the rate in Mb/s in each direction."""
    return float(ring_alone(f"plan.phase={SECONDS}s", "training.size=4MiB")["busbw_GBps"]) * 8000


def ring_time(sampled: bool) -> float:
    alone = ring_alone("plan.phase=3s", f"plan.sample_every={'100ms' if sampled else 'never'}",
                       before=() if sampled else ("env", "CROSSTALK_SWITCHES="))
    return float(alone["time_us"]["mean"])


def perftest(flags: str) -> float:
    """Runs for a number of messages, because perftest's timed runs overrun under emulation."""
    size, queue_pairs = int(flags.split()[1]), 2 if "-q 2" in flags else 1
    command = ["ib_write_bw", "-b", "-F", "-x", 1, "-m", 4096, "-u", 20, "--noPeak", "-Q", 1,
               "-n", PERFTEST_BYTES // size // queue_pairs, *flags.split()]
    with Background(on("h2", *command)) as server:
        deadline = time.monotonic() + 30
        while not run(on("h2", "ss", "-Htln", "sport = 18515")):
            if time.monotonic() > deadline:
                raise BenchError("ib_write_bw did not listen")
        report = run(on("h1", *command, "198.19.0.2"))
        server.process.wait(timeout=30)
    (mebibytes,) = re.findall(rf"^ *{size} +\d+ +\S+ +(\S+)", report, re.MULTILINE)
    return float(mebibytes) * 2**20 * 8 / 1e6 / 2  # It adds both directions.


if __name__ == "__main__":
    if sys.argv[1] == "sampling":
        unsampled = {"itself, unsampled": partial(ring_time, False)}
        runs = interleave(partial(ring_time, True), unsampled, repeats=3)
    else:
        peers = {f"ib_write_bw -b {flags}": partial(perftest, flags) for flags in PERFTEST_FLAGS}
        runs = interleave(ours, peers, repeats=2)
    print(json.dumps(vars(runs)))
