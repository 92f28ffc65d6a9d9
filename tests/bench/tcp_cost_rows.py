"""The cost of our TCP stack and its DPDK queue, on ports that complete at once (tcp_cost.cc)."""

import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from comparison import Runs, interleave
from sandbox import BUILD, run

COUNTED_MEBIBYTES = 256
TIMED_MEBIBYTES = 16_384
SEGMENT_BYTES = 65_536


def command(mtu: int, offloads: bool, mebibytes: int) -> list[object]:
    return [BUILD / "tcp-cost", mtu, "offloads" if offloads else "plain", mebibytes]


def instructions(mtu: int, offloads: bool) -> Runs:
    """Counts both ends without the driver: for 64 KiB with offloads, or else for a data frame."""
    with TemporaryDirectory() as folder:
        counts = Path(folder, "counts")
        figures = json.loads(run([
            "valgrind", "--tool=callgrind", f"--callgrind-out-file={counts}",
            "--toggle-collect=*poll_measured*", "--toggle-collect=*::instant_*",
            *command(mtu, offloads, COUNTED_MEBIBYTES),
        ]))
        (total,) = re.findall(r"^summary: (\d+)", counts.read_text(), re.MULTILINE)
    units = figures["bytes"] / SEGMENT_BYTES if offloads else figures["frames"]
    return Runs([int(total) / units], {})


def rate(side: str, mtu: int, offloads: bool) -> Runs:
    """The goodput, over the time that one side spent polling. Its buffers are always in cache."""
    def gigabits_per_second() -> float:
        figures = json.loads(run(command(mtu, offloads, TIMED_MEBIBYTES)))
        return float(8 * figures["bytes"] / figures[f"{side}_seconds"] / 1e9)

    return interleave(gigabits_per_second, {}, repeats=3)
