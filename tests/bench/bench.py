"""The targets, and the command line of scripts/bench."""

import argparse
import json
import sys
import time
from functools import partial

import collective_rows
import import_rows
import report_rows
import scale_rows
import shuffle_rows
import simulated_rows
import tcp_cost_rows
from comparison import Goal, Result, Row
from sandbox import BenchError
from scale_rows import MEBIBYTES, SECONDS, with_many_agents

KIB, MIB = 1 << 10, 1 << 20
# Each has a name, an MTU, whether it has TSO and LRO, and the target for its instructions.
INSTANT_PORTS = [("1500", 1500, False, 250), ("9000", 9000, False, 500), ("tso", 1500, True, 3000)]
ALL_REDUCE_SIZES = {"1KiB": KIB, "1MiB": MIB, "64MiB": 64 * MIB}
# Each has a name, a program and the tests that it runs.
SIMULATED = [
    ("shuffle", "tcp-line-rate", "*default_*:*paced_*"),
    ("one-connection", "tcp-line-rate", "*one_way_*:*single_*"),
    *((preset, "tcp-line-rate", f"*{preset}_*") for preset in ("spark", "ray", "dask")),
    *((name.lower(), "collective-line-rate", f"*.{name}") for name in ("Ring", "Tree", "AllToAll")),
]

ROWS = [
    *(Row(f"simulated-{name}", "of the ceiling", Goal.at_least(0.97),
          partial(simulated_rows.lowest_share, program, tests))
      for name, program, tests in SIMULATED),
    Row("dpdk-packets", "Mpps", Goal.at_least(0.9), shuffle_rows.beside_testpmd),
    Row("dpdk-1500", "Gb/s", Goal.at_least(2), partial(shuffle_rows.dpdk_beside_iperf, 1500)),
    Row("dpdk-9000", "Gb/s", Goal.at_least(4), partial(shuffle_rows.dpdk_beside_iperf, 9000)),
    Row("dpdk-connections", "Gb/s", Goal.at_least(0.7), shuffle_rows.many_connections),
    *(Row(f"tcp-cost-{port}", "instructions", Goal.at_most(most),
          partial(tcp_cost_rows.instructions, mtu, offloads))
      for port, mtu, offloads, most in INSTANT_PORTS),
    *(Row(f"tcp-{side}-{port}", "Gb/s", Goal(), partial(tcp_cost_rows.rate, side, mtu, offloads))
      for side in ("sender", "receiver") for port, mtu, offloads, _ in INSTANT_PORTS),
    Row("kernel", "Gb/s", Goal.at_least(1.1), shuffle_rows.kernel_beside_iperf),
    Row("mixed-engines", "of the ceiling", Goal.at_least(0.92), shuffle_rows.mixed_engines),
    Row("mixed-engines-back-pressure", "of the ceiling", Goal(),
        shuffle_rows.mixed_engines_with_back_pressure),
    Row("verbs-shaped", "Mb/s", Goal.at_least(0.97), partial(collective_rows.in_lab, "20Mb/s")),
    Row("verbs-unshaped", "Mb/s", Goal(), partial(collective_rows.in_lab, "none")),
    Row("verbs-cost", "instructions", Goal.at_most(200), collective_rows.instructions),
    Row("verbs-cost-single", "instructions", Goal.at_most(500),
        partial(collective_rows.instructions, "single")),
    Row("allreduce-1KiB", "GB/s", Goal.at_least(1), partial(collective_rows.over_tcp, KIB)),
    Row("allreduce-1MiB", "GB/s", Goal.at_least(1), partial(collective_rows.over_tcp, MIB)),
    Row("allreduce-64MiB", "GB/s", Goal.at_least(1.3), partial(collective_rows.over_tcp, 64 * MIB)),
    *(Row(f"allreduce-ring-{name}", "GB/s", Goal.at_least(1.1),
          partial(collective_rows.beside_mpi_ring, size))
      for name, size in ALL_REDUCE_SIZES.items()),
    Row("reduce", "GB/s", Goal.at_least(0.9), collective_rows.beside_memcpy),
    Row("sampling-verbs", "us", Goal.at_most(1.02), collective_rows.sampling_in_lab),
    Row("sampling-tcp", "us", Goal.at_most(1.02), collective_rows.sampling_over_tcp),
    Row("paced", "Gb/s", Goal.within(0.01), shuffle_rows.paced),
    Row("memory", "MiB", Goal.at_most(1.1), shuffle_rows.memory),
    Row("report-time", "us", Goal.at_most(1), report_rows.time_for_each_sample),
    Row("report-memory", "MiB", Goal.at_most(1.1), report_rows.memory),
    *(row for name in ("spark", "kineto", "nccl") for row in (
        Row(f"import-time-{name}", "s", Goal.at_most(11), partial(import_rows.time, name)),
        Row(f"import-memory-{name}", "MiB", Goal.at_most(200), partial(import_rows.memory, name)))),
    # Ten times the agents need ten times the connections for a ring, and a hundred with a shuffle.
    Row("scale-ring-time", "s", Goal.at_most(10), partial(with_many_agents, "ring", SECONDS)),
    Row("scale-ring-memory", "MiB", Goal.at_most(10), partial(with_many_agents, "ring", MEBIBYTES)),
    Row("scale-shuffle-time", "s", Goal.at_most(100),
        partial(with_many_agents, "shuffle", SECONDS)),
    Row("scale-shuffle-memory", "MiB", Goal.at_most(100),
        partial(with_many_agents, "shuffle", MEBIBYTES)),
    Row("scale-control-bytes", "bytes", Goal.at_most(1.2), scale_rows.control_bytes),
    Row("soak", "MiB", Goal.at_most(1.1), scale_rows.soak),
]


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:#.4g}".rstrip(".")


def cells_of(result: Result) -> list[str]:
    spread = "-".join(f"{end:.3f}" for end in result.spread or ()) or "-"
    return [
        result.name, figure(result.ours), figure(result.peer), result.unit,
        "-" if result.ratio is None else f"{result.ratio:.3f}×", spread, result.goal,
        {True: "yes", False: "NO", None: "-"}[result.met], result.beside,
    ]


def table_of(results: list[Result]) -> str:
    rows = [["name", "ours", "peer", "unit", "ratio", "spread", "target", "met", "the peer"]]
    rows += map(cells_of, results)
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def main() -> int:
    names = ", ".join(row.name for row in ROWS)
    parser = argparse.ArgumentParser(prog="scripts/bench", epilog=f"The rows: {names}.")
    parser.add_argument("name", nargs="?", default="", help="a row, or the start of several")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    parser.add_argument("--check-arguments", action="store_true", help=argparse.SUPPRESS)
    flags = parser.parse_args()
    rows = [row for row in ROWS if row.name.lower().startswith(flags.name.lower())]
    if not rows:
        parser.error(f"no row is named {flags.name!r}; choose from {names}")
    if flags.check_arguments:
        return 0

    results = []
    began = time.monotonic()
    for row in rows:
        print(f"{time.monotonic() - began:4.0f} s: measuring {row.name}", file=sys.stderr)
        try:
            results.append(row.measure())
        except BenchError as error:
            print(f"error: {row.name}: {error}", file=sys.stderr)
    print(json.dumps(list(map(vars, results)), indent=2) if flags.json else table_of(results))
    return 0 if len(results) == len(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
