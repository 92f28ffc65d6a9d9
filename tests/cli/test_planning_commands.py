"""What estimate, sweep, budget and accept say before any agent is reached."""

import json
import os
import re
from pathlib import Path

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
    (["estimate", *WORKERS, "--link", "100"], "100Gb/s"),
    ([*SWEEP, "-o", "xor"], "sum"),
    ([*SWEEP, "-b", "1G", "-e", "1M"], "--maxbytes"),
    ([*SWEEP, "--collective", "all_reduse"], 'did you mean "all_reduce"?'),
    (["budget", EXAMPLES / "training-step.toml"], "has no checks"),
    (["budget", EXAMPLES / "budget.toml", "--workload", "training"], "not a shuffle or ingest"),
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


def test_accept_says_how_long_it_takes_and_that_grows_with_hosts_not_pairs():
    def runs_for(hosts):
        done = run(CROSSTALK, "accept", "--dry-run", "--only", "pairs", "--hosts", hosts)
        assert "will take about" in done.stdout
        return int(re.search(r"pairs +(\d+) runs", done.stdout)[1])

    assert (runs_for("gpu[1-8]"), runs_for("gpu[1-256]")) == (2 * 7, 2 * 255)
    assert runs_for("gpu[1-32]/mlx5_[0-7]") == 8 * 2 * 31


def test_accept_forecasts_under_20_minutes_and_2_gb_for_8192_nics():
    hosts = "gpu[1-1024]/mlx5_[0-7]"
    forecast = summary_of(run(CROSSTALK, "accept", "--dry-run", "--json", "--hosts", hosts))
    assert forecast["nics"] == 8192
    assert forecast["seconds"] < 20 * 60
    assert forecast["disk_bytes"] < 2e9


@pytest.mark.parametrize("flag, text, remedy", [
    ("--profile", '[limits]\nbandwith = "95%"\n', 'file:2: '),
    ("--profile", '[limits]\nbandwidth = 95\n', "file:2: "),
    ("--cabling", "gpu1,eth2,leaf1,swp1\n", "file:1: the first line must name the columns"),
    ("--cabling", "host,switch,port\ngpu1,leaf1\n", "file:2: a cable needs"),
    ("--cabling", "host,switch,port\ngpu1,a,1\ngpu1,a,2\n", "file:3: \"gpu1\" is listed twice"),
    ("--only", "", "choose from doctor, links, pairs"),
])
def test_accept_refuses_bad_input_by_its_line(flag, text, remedy):
    Path("file").write_text(text)
    assert remedy in refusal("accept", "--dry-run", "--hosts", "gpu[1-4]", flag, "file")


def test_the_profile_that_is_shown_can_be_given_back():
    Path("mine.toml").write_text(run(CROSSTALK, "accept", "--show-profile").stdout, newline="\r\n")
    done = run(CROSSTALK, "accept", "--dry-run", "--hosts", "a,b", "--profile", "mine.toml")
    assert done.stdout == run(CROSSTALK, "accept", "--dry-run", "--hosts", "a,b").stdout != ""
