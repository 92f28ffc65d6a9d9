"""What estimate, sweep and budget say before any agent is reached."""

import json
import os

import pytest
from harness import CROSSTALK, EXAMPLES, refusal, run, summary_of

WORKERS = ["--workers", 8, "--per-worker", "100MB/s", "--link", "100Gb/s"]
GPUS = ["--gpus", 128, "--samples", 500, "--sample-size", "1MB"]
SWEEP = ["sweep", "--dry-run", "--hosts", "gpu[1-4]"]


def estimate(*flags):
    return summary_of(run(CROSSTALK, "estimate", "--json", *flags))


def test_eight_workers_take_a_safe_share():
    answer = estimate(*WORKERS, "--stage-data", "30GB")
    expected = dict(rate_Gbps=6.4, utilization=0.064, peak_utilization=0.256, stage_seconds=37.5,
                    stage_seconds_at_line_rate=2.4, bottleneck="workers", zone="safe")
    assert {key: answer[key] for key in expected} == pytest.approx(expected)
    table = run(CROSSTALK, "estimate", *WORKERS).stdout
    assert "6.4% of 100 Gb/s" in table and "25.6% of 100 Gb/s" in table


def test_ingest_is_gpus_by_samples_by_size():
    answer = estimate(*GPUS)
    assert (answer["rate_Gbps"], answer["zone"]) == (512, None)
    assert "--link" in answer["reasons"]["zone"]
    answer = estimate(*GPUS, "--link", "400G")
    assert (answer["bottleneck"], answer["zone"]) == ("network", "risk")
    assert estimate(*GPUS, "--link", "3200G")["zone"] == "caution"


@pytest.mark.parametrize("flags", [WORKERS, [*GPUS, "--link", "400G"]], ids=["etl", "ingest"])
def test_an_estimate_writes_a_scenario_that_resolves(flags):
    estimate(*flags, "--scenario", "s.toml")
    plan = json.loads(run(CROSSTALK, "run", "s.toml", "--dry-run", "--json").stdout)
    assert len(plan["workloads"]) == 2 and len(plan["checks"]) == 2
    assert "choose another name" in refusal("estimate", *flags, "--scenario", "s.toml")


@pytest.mark.parametrize("arguments, remedy", [
    (["estimate"], "--workers 8 --per-worker 100MB/s"),
    (["estimate", *WORKERS, *GPUS], "give either"),
    (["estimate", *WORKERS, "--link", "100"], "like 400G"),
    ([*SWEEP, "-g", 8], "a rank is a NIC"),
    ([*SWEEP, "-o", "prod"], "sum"),
    ([*SWEEP, "-b", "1G", "-e", "1M"], "--maxbytes"),
    ([*SWEEP, "--collective", "all_reduse"], 'did you mean "all_reduce"?'),
    (["budget", EXAMPLES / "training-step.toml"], "has no checks"),
    (["budget", EXAMPLES / "budget.toml", "--workload", "training"], "no shuffle or ingest"),
])
def test_a_bad_question_is_refused_with_its_remedy(arguments, remedy):
    assert remedy in refusal(*arguments)


def test_a_sweep_says_what_it_follows_and_what_it_leaves():
    variables = dict(NCCL_IB_TC="106", NCCL_IB_HCA="mlx5", NCCL_DEBUG="INFO")
    done = run(CROSSTALK, *SWEEP, "-G", 1, env=os.environ | variables)
    assert done.returncode == 0, done.stderr
    for text in ("Following NCCL_IB_HCA=mlx5 NCCL_IB_TC=106", "Ignoring NCCL_DEBUG", "26 (AF31)",
                 "--cudagraph"):
        assert text in done.stdout
