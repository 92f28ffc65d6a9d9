"""Within a lab of two guests: the verbs ring beside ib_write_bw -b, in Mb/s each way."""

import json
import re
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from comparison import interleave
from sandbox import CROSSTALK, Background, BenchError, figures_of, run

SECONDS = 6
PERFTEST_FLAGS = ["-s 65536 -t 16", "-s 262144 -t 8 -q 2"]
PERFTEST_BYTES = 16 << 20


def on(host: str, *words: object) -> list[object]:
    return ["crosstalk-lab", "exec", host, "--", *words]


def ours() -> float:
    with TemporaryDirectory() as folder:
        alone = figures_of(run([
            CROSSTALK, "run", Path(__file__).with_name("ring.toml"), "--json", "--out",
            f"{folder}/run", "--set", f"plan.phase={SECONDS}s", "--set", "training.size=4MiB",
        ]))
    return float(alone["busbw_GBps"]) * 8000


def perftest(flags: str) -> float:
    """It counts messages, not seconds: under emulation its timed runs miss their own ends."""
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
    peers = {f"ib_write_bw -b {flags}": partial(perftest, flags) for flags in PERFTEST_FLAGS}
    print(json.dumps(vars(interleave(ours, peers, repeats=3))))
