"""Verdicts of whole runs: `init`'s test can fail, and a test that could not fail says so."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import CROSSTALK, CROSSTALK_LAB, Lab, causes_in, read_until, run

SHORT = ("plan.rounds=3", "plan.phase=1s", "plan.warmup=200ms", "plan.deadline=1s")
RING = Path(__file__).parent / "ring.toml"


@pytest.fixture
def starter():
    Path("init.toml").write_text(run(CROSSTALK, "init").stdout)
    return Path("init.toml").resolve()


def gaps_in(summary):
    return [gap["code"] for gap in summary["not_tested"]]


def assert_fails_until_it_has_priority(lab, starter, link, *settings):
    lab.check(CROSSTALK_LAB, "qos", "none")
    shared = lab.measure(starter, *settings, status=1)
    assert shared["workloads"]["training"]["slowdown"]["in_burst"]["low"] > 1.25
    assert causes_in(shared)["shared_queue"] == ["h1", "h2", "h3"]
    etl = shared["workloads"]["etl"]
    assert etl["offered_Gbps"] == pytest.approx(3 * 0.35 * link * 4148 / 4238, rel=0.001)
    assert etl["alone"]["goodput_Gbps"] == pytest.approx(etl["offered_Gbps"], rel=0.1)

    lab.check(CROSSTALK_LAB, "qos", "priority")
    assert gaps_in(shared) == gaps_in(lab.measure(starter, *settings)) == []


@pytest.mark.parametrize("link, size", [
    (100, "256KiB"), pytest.param(20, "64KiB", marks=pytest.mark.long),
])
@pytest.mark.alone
def test_the_starter_fails_in_one_queue_and_passes_with_priority(tmp_path, starter, link, size):
    with Lab(tmp_path, "--light", "--link", f"{link}M") as lab:
        assert_fails_until_it_has_priority(
            lab, starter, link / 1000, *SHORT, "plan.rounds=5", "training.transport=tcp",
            f"training.size={size}")


@pytest.mark.long
@pytest.mark.alone
def test_the_starter_fails_and_passes_likewise_over_rdma(tmp_path, starter):
    with Lab(tmp_path, "--accel", "tcg") as lab:
        assert_fails_until_it_has_priority(
            lab, starter, 0.02, "plan.phase=3s", "plan.deadline=3s", "training.size=256KiB",
            "etl.every=1s")


@pytest.mark.alone
def test_a_pass_on_another_link_says_that_the_workloads_never_met(tmp_path, starter):
    with Lab(tmp_path, "--light", "--link", "100M", "--rails", "3") as lab:
        summary = lab.measure(
            starter, *SHORT, "training.transport=tcp", "training.size=256KiB",
            "training.nic=eth0", "etl.engine=kernel", "etl.nic=eth1", "etl.load=9%",
            "etl.every=200ms", "checks=training.slowdown.mean<=2")
    assert gaps_in(summary) == ["light_load", "no_shared_link", "switch_queues", "unused_nics"]
    assert "2 of 3 NICs were used on h1, h2, h3" in summary["not_tested"][-1]["text"]


def test_a_rate_above_its_ceiling_is_inconclusive_in_every_output(jumbo):
    summary = jumbo.measure(RING, "host.all.link_rate=40M", "checks=training.wrong==0",
                            flags=["--out", "kept"], status=4)
    assert summary["findings"][0]["code"] == "above_ceiling"
    assert "link_rate is probably lower" in summary["findings"][0]["evidence"]
    assert 'class="verdict inconclusive"' in Path("kept/report.html").read_text()
    junit = run(CROSSTALK, "report", "kept", "--junit", "-")
    assert (junit.returncode, ElementTree.fromstring(junit.stdout)[0].get("errors")) == (4, "1")


def test_a_load_is_refused_on_ports_that_do_not_tell_their_speed(light, starter):
    for port in (7501, 7502):
        read_until(light.start(CROSSTALK, "agent", "--listen", f":{port}").stderr, "listening")
    done = light.run(*light.scenario(starter, "training.transport=tcp", "etl.engine=kernel",
                                     flags=["--hosts", "127.0.0.1:7501,127.0.0.1:7502"]))
    assert done.returncode == 2 and "`load` is a share of the link" in done.stderr


def test_a_dry_run_is_short_and_warns_of_a_check_that_can_never_be_decided(starter):
    flags = ["--dry-run", "--hosts", "gpu[01-64].invalid", "--set", "training.compute=4s",
             "--set", "checks=training.slowdown.p99<=1.15"]
    text = run(CROSSTALK, "run", starter, *flags).stdout
    assert len(text.splitlines()) < 20 and "can never be decided" in text
    done = run(CROSSTALK, "run", starter, *flags, "--json")
    assert len(json.loads(done.stdout)["hosts"]) == 64 and "can never be decided" in done.stderr
