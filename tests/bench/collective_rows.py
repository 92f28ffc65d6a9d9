"""The ring and its sums, beside perftest, Open MPI, Gloo and memcpy."""

import json
import re
import sys
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from comparison import REPEATS, Run, Runs, interleave
from sandbox import BUILD, SECONDS, Background, Sandbox, figures_of, run, sandbox

MPI_ALGORITHMS = {"default": 0, "recursive doubling": 3, "ring": 4, "segmented ring": 5}
MPI_RING = "Open MPI, ring"
SAMPLING_REPEATS = 15  # It takes many to show 2% on a noisy machine.
GLOO_ALGORITHMS = ["chunked ring", "halving-doubling"]


def in_lab(link: str, comparison: str = "perftest", *options: str) -> Runs:
    script = Path(__file__).with_name("in_lab.py")
    output = run([BUILD / "crosstalk-lab", "--hosts", 2, "--link", link, *options, "--",
                  sys.executable, "-B", script, comparison], timeout=900)
    return Runs(**json.loads(output))


def sampling_in_lab() -> Runs:
    return in_lab("20Mb/s", "sampling", "--qos", "pfc")


def sampling_over_tcp() -> Runs:
    """The CPUs set the rate, and each sampler must share its ring's only core."""
    with sandbox() as box, box.agents([box.sender, box.receiver]) as agents:
        def ring_time(period: str) -> float:
            return float(figures_of(run(box.crosstalk(
                agents, "ring.toml", "training.transport=tcp", "plan.phase=1s", "plan.warmup=200ms",
                f"plan.sample_every={period}",
            )))["time_us"]["mean"])

        unsampled = {"itself, unsampled": partial(ring_time, "never")}
        return interleave(partial(ring_time, "100ms"), unsampled, repeats=SAMPLING_REPEATS)


def instructions(*arguments: str) -> Runs:
    """Counts instructions with Callgrind, leaving out the verbs provider's own functions."""
    with TemporaryDirectory() as folder:
        counts = Path(folder, "counts")
        messages = run([
            "valgrind", "--tool=callgrind", f"--callgrind-out-file={counts}",
            "--toggle-collect=*run_measured*", "--toggle-collect=*::instant_p*",
            BUILD / "ring-cost", *arguments,
        ])
        (total,) = re.findall(r"^summary: (\d+)", counts.read_text(), re.MULTILINE)
    return Runs([int(total) / int(messages)], {})


def open_mpi(box: Sandbox, size: int, algorithm: int) -> float:
    settings = {
        "pml": "ob1", "btl": "tcp,self", "btl_tcp_if_include": "lo", "oob_tcp_if_include": "lo",
        "coll_tuned_use_dynamic_rules": 1, "coll_tuned_allreduce_algorithm": algorithm,
    }
    ranks = [["-n", 1, "taskset", "--cpu-list", host.cpu, BUILD / "mpi-all-reduce", size, SECONDS]
             for host in (box.sender, box.receiver)]
    return float(run(box.sender.command(
        "env", f"TMPDIR={box.folder}", "mpirun", "--allow-run-as-root", "--bind-to", "none",
        *(word for name, value in settings.items() for word in ("--mca", name, value)),
        *ranks[0], ":", *ranks[1],
    )))


def gloo(box: Sandbox, size: int, algorithm: str) -> float:
    with TemporaryDirectory() as meeting:
        first, second = (
            box.sender.command("taskset", "--cpu-list", host.cpu, BUILD / "gloo-all-reduce",
                               size, SECONDS, algorithm, rank, meeting)
            for rank, host in enumerate((box.sender, box.receiver))
        )
        with Background(second):
            return float(run(first))


@cache
def over_tcp(size: int) -> Runs:
    """Both ranks are in one namespace, and so speak over its loopback."""
    with sandbox() as box, box.agents([box.sender, box.sender]) as agents:
        def ours() -> float:
            return float(figures_of(run(box.crosstalk(
                agents, "ring.toml", "training.transport=tcp", "training.reduce=always",
                f"training.size={size}", "training.channels=1",
            )))["algbw_GBps"])

        peers: dict[str, Run] = {}
        for name, number in MPI_ALGORITHMS.items():
            peers[f"Open MPI, {name}"] = partial(open_mpi, box, size, number)
        for name in GLOO_ALGORITHMS:
            peers[f"Gloo, {name}"] = partial(gloo, box, size, name)
        return interleave(ours, peers)


def beside_mpi_ring(size: int) -> Runs:
    runs = over_tcp(size)
    return Runs(runs.ours, {MPI_RING: runs.peers[MPI_RING]})


def beside_memcpy() -> Runs:
    rounds = [run([BUILD / "reduce-speed"]).split() for _ in range(REPEATS)]
    return Runs([float(each[0]) for each in rounds],
                {f"memcpy (we use {rounds[0][2]})": [float(each[1]) for each in rounds]})
