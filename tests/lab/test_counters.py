"""A switch whose answers go wrong, and whose URL holds a token, beside real load in the lab."""

import json
import sqlite3
import sys
from pathlib import Path

import pytest
from harness import CROSSTALK, read_until

SCENARIO = """
checks = ["s.alone.counters.link_errors == 0"]

[plan]
rounds = 1
warmup = "100ms"
phase = "2s"

[[shuffle]]
name = "s"
engine = "kernel"
rate = "20Mb/s"

[[switch]]
name = "leaf"
url = "http://127.0.0.1:9200/{}?token=SECRET"
"""


def run_against(lab, behaviour, *flags):
    exporter = lab.start(sys.executable, Path(__file__).parent / "unreliable_switch.py", 9200)
    read_until(exporter.stdout, "serving")
    Path("s.toml").write_text(SCENARIO.format(behaviour))
    done = lab.run(CROSSTALK, "run", "s.toml", "--json", "--out", "kept", *flags)
    assert "SECRET" not in done.stdout + done.stderr
    assert not [path for path in Path("kept").iterdir() if b"SECRET" in path.read_bytes()]
    return done.returncode, json.loads(done.stdout)


def link_errors_in(summary):
    workload = summary["workloads"]["s"]
    return (workload["alone"]["counters"]["link_errors"],
            workload["bounds"].get("alone.counters.link_errors"))


@pytest.mark.alone
def test_answers_of_zeros_and_from_a_cache_leave_a_healthy_fabric_passing(light):
    status, summary = run_against(light, "glitches", "--attach", "s.toml")
    assert (status, link_errors_in(summary)) == (0, (0, None))
    assert 0.005 < summary["workloads"]["s"]["alone"]["counters"]["paused_share"] < 0.02
    # Of the endpoint's 103 ports, 100 are idle and lead elsewhere.
    query = "SELECT count(DISTINCT port) FROM traces WHERE on_switch"
    assert sqlite3.connect("kept/run.db").execute(query).fetchone() == (3,)


@pytest.mark.alone
def test_a_switch_that_stops_answering_gives_no_pass(light):
    status, summary = run_against(
        light, "unused", "--set", "leaf.url=http://127.0.0.1:9200/fails?token=SECRET")
    assert (status, link_errors_in(summary)) == (4, (0, "at_least"))
    assert "do not cover the end" in summary["checks"][0]["reason"]
    assert any("HTTP status 500" in text for text in summary["warnings"])


def test_a_slow_switch_shows_errors_from_both_ends_of_the_phase(light):
    status, summary = run_against(light, "slow")
    assert (status, link_errors_in(summary)) == (1, (2, None))
