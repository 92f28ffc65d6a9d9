"""Counters, findings and the safety abort, against known causes on hosts in namespaces."""

import json
import re
import sqlite3
import sys
import time
from pathlib import Path

import pytest
from harness import CROSSTALK, CROSSTALK_LAB, causes_in, read_until, run, wait_until

HERE = Path(__file__).parent
BOTH, INCAST = HERE / "both.toml", HERE / "incast.toml"
ONE_ROUND = "plan.rounds=1"


def counters_of(summary, name="etl", condition="alone"):
    return summary["workloads"][name][condition]["counters"]


def with_tables(text):
    Path("scenario.toml").write_text(INCAST.read_text() + text)
    return "scenario.toml"


def start_exporter(lab):
    read_until(lab.start(sys.executable, HERE / "exporter.py", 9200).stdout, "serving")


def test_an_incast_is_paused_for_half_the_time_and_that_is_a_check(lossless):
    summary = lossless.measure(INCAST, "checks=etl.alone.counters.paused_share<=0.01",
                               flags=["--out", "kept"], status=1)
    assert counters_of(summary)["paused_share"] == pytest.approx(0.5, abs=0.12)
    assert causes_in(summary) == {"pfc_pause": ["h3"]}
    assert json.loads(run(CROSSTALK, "report", "kept", "--json").stdout) == summary

    # The switch and the NIC count the same frames, and TCP's headers are all that they add.
    received = summary["workloads"]["etl"]["alone"]["bytes_received"]
    rows = {(row["device"], row["port"], row["priority"]): row for row in summary["ports"]}
    for row, name in ((rows["s1", "swp3", 3], "bytes_sent"),
                      (rows["h3", "eth0", None], "bytes_received")):
        assert received <= row["counters"][name] <= 1.05 * received

    kinds = sqlite3.connect("kept/run.db").execute("SELECT DISTINCT what FROM timeline")
    assert {"etl", "pausing_ns", "tcp_retransmits"} <= {what for what, in kinds}


def test_without_counters_a_check_on_them_is_inconclusive(light):
    summary = light.measure(INCAST, "checks=etl.alone.counters.paused_share<=0.01", status=4)
    assert counters_of(summary)["paused_share"] is None
    assert "no [[switch]] is named" in summary["checks"][0]["reason"]
    assert "pfc_pause" not in causes_in(summary)


def test_a_switch_is_read_in_its_vendors_names(lossless):
    start_exporter(lossless)
    summary = lossless.measure_without_switches(with_tables("""
        [[switch]]
        name = "leaf"
        url = "http://127.0.0.1:9200/vendor"
        labels.port = "interface"
        peers = { Ethernet1 = "h1", Ethernet2 = "H2.example", Ethernet3 = "h3:eth0" }
        [switch.counters]
        pausing_us = "PFC_{priority}_TX_DURATION"
        bytes_sent = 'octets{way="sent",queue="UC{priority}"}'
        bytes_received = 'octets{way="received",queue="UC{priority}"}'
    """))
    assert counters_of(summary)["paused_share"] == pytest.approx(0.5, abs=0.12)
    assert counters_of(summary)["discards"] is None
    assert causes_in(summary) == {"pfc_pause": ["h3"]}
    assert "leaf/Ethernet3" in summary["findings"][0]["evidence"]


def test_a_bad_endpoint_costs_its_counters_and_a_warning(lossless):
    start_exporter(lossless)
    urls = {"down": "9201/", "garbage": "9200/garbage", "failing": "9200/", "silent": "9200/silent"}
    summary = lossless.measure(with_tables("".join(
        f'[[switch]]\nname = "{name}"\nurl = "http://127.0.0.1:{url}"\ntimeout = "300ms"\n'
        for name, url in urls.items()
    )))
    assert summary["complete"] and counters_of(summary)["paused_share"] > 0.3
    for name in urls:
        assert any(f"counters of the switch {name} are missing" in text
                   for text in summary["warnings"])


def test_a_switch_that_restarts_in_mid_phase_leaves_lower_bounds(lossless):
    process = lossless.start(*lossless.scenario(INCAST, "plan.phase=3s"))
    read_until(process.stderr, "Load:")
    time.sleep(1.5)
    lossless.check(CROSSTALK_LAB, "qos", "pfc")
    etl = json.loads(process.communicate(timeout=60)[0])["workloads"]["etl"]
    assert etl["bounds"]["alone.counters.paused_share"] == "at_least"
    assert 0.1 < etl["alone"]["counters"]["paused_share"] < 0.75


@pytest.mark.parametrize("fault, code, settings", [
    ("loss:h2:1%", "loss", []),
    ("slow-link:h3:50%", "slow_link", []),
    ("remark:h1", "marks_rewritten", []),
    ("remark:h2", "marks_rewritten", ["etl.engine=dpdk"]),
    ("mtu:h2:1500", "mtu_mismatch", ["plan.deadline=300ms", "etl.engine=dpdk"]),
    ("pause-storm:h3:60%", "slow_receiver", []),
])
def test_each_fault_is_found_on_its_host(lossless, fault, code, settings):
    lossless.set_fabric("pfc", faults=[fault])
    summary = lossless.measure(INCAST, *settings)
    assert causes_in(summary)[code] == [fault.split(":")[1]]
    assert set(causes_in(summary)) <= {code, "pfc_pause", "unfinished"}
    if code == "loss":
        assert 0.002 < counters_of(summary)["resent_share"] < 0.05


def test_remarking_that_is_expected_is_no_finding(lossless):
    lossless.set_fabric("pfc", faults=["remark:h1", "remark:h2"])
    assert "marks_rewritten" not in causes_in(lossless.measure(INCAST, "etl.expect_dscp=0"))


@pytest.mark.long
@pytest.mark.alone
def test_a_share_is_judged_against_what_the_fabric_is_meant_to_give(lossless):
    def measure(*settings):
        return lossless.measure(BOTH, ONE_ROUND, "training.size=1MiB", *settings)

    assert "counted both in priority 3" in json.dumps(measure()["findings"])
    lossless.set_fabric("pfc-isolated", "--weights", "50:50")
    assert "shared_queue" not in causes_in(measure("training.expect_share=40%"))
    # The ring must reach the expected share alone, and at this size it reaches about 80%.
    assert causes_in(measure("training.expect_share=0.7"))["shared_queue"] == ["h1", "h2", "h3"]


@pytest.mark.alone
def test_two_hosts_with_one_port_each_never_congest_the_switch(lossless):
    summary = lossless.measure(BOTH, ONE_ROUND, flags=["--hosts", "h1=198.19.0.1,h2=198.19.0.2"])
    assert causes_in(summary)["no_fabric_congestion"] == ["h1", "h2"]


@pytest.mark.long
@pytest.mark.alone
def test_the_ring_is_slow_in_bursts_and_usual_between_them(lossless):
    summary = lossless.measure(BOTH, ONE_ROUND, "plan.phase=2s", "etl.every=500ms",
                               "etl.burst=1MiB")
    training = summary["workloads"]["training"]
    usual = training["alone"]["time_us"]["p50"]
    assert training["between_bursts"]["time_us"]["p50"] == pytest.approx(usual, rel=0.15)
    assert training["in_burst"]["count"] >= 3
    assert training["in_burst"]["time_us"]["mean"] > 1.5 * usual
    assert training["recovery_us"]["mean"] < 4 * usual


def test_the_monotonic_clocks_offsets_lie_within_their_stated_error(light):
    for number, clock in enumerate(light.measure(INCAST)["clocks"], 1):
        assert abs(clock["monotonic_offset_us"] - 3e6 * number) <= clock["error_us"] < 50_000
        assert abs(clock["offset_us"]) <= clock["error_us"]
        assert abs(clock["drift_ppm"]) <= clock["drift_error_ppm"]


def test_a_pause_storm_aborts_the_run_and_is_named(lossless):
    lossless.set_fabric("pfc", faults=["pause-storm:h3"])
    began = time.monotonic()
    summary = lossless.measure(INCAST, "plan.phase=5s", "plan.rounds=20", status=3)
    assert time.monotonic() - began < 15 and summary["phases_finished"] == 0
    assert "s1/swp3 was paused by h3" in summary["reason"]
    assert causes_in(summary)["slow_receiver"] == ["h3"]
    # A storm on a host that takes no part is not caused by this run.
    elsewhere = lossless.measure(INCAST, "etl.from=h1", "etl.to=h2", "plan.abort_paused=300ms")
    assert elsewhere["complete"]


def test_the_abort_threshold_can_be_set_lower(lossless):
    summary = lossless.measure(INCAST, "plan.phase=5s", "plan.abort_paused=30% for 500ms", status=3)
    assert "plan.abort_paused" in summary["reason"]


def test_a_link_that_goes_down_stops_the_run(light):
    process = light.start(*light.scenario(INCAST, "plan.phase=60s"))
    wait_until(lambda: light.bytes_through_switch() > 3_000_000)
    light.check("ip", "link", "set", "dev", "h2-eth0", "down")
    summary = json.loads(process.communicate(timeout=15)[0])
    assert process.returncode == 3 and "h2: the link of eth0 went down" in summary["reason"]
    assert causes_in(summary)["loss"] == ["h2"]
    wait_until(light.is_quiet, seconds=5)


@pytest.mark.long
def test_a_port_that_already_carries_traffic_is_warned_of(light):
    def warned(summary):
        return [text.split()[0] for text in summary["warnings"] if "already carries" in text]

    assert warned(light.measure(INCAST, "plan.phase=2s")) == []
    sender = """
import socket, time
for _ in range(10_000):
    socket.socket(type=socket.SOCK_DGRAM).sendto(bytes(1400), ("198.18.0.3", 9))
    time.sleep(0.001)"""
    light.start(*light.on("h1", sys.executable, "-c", sender))
    wait_until(lambda: not light.is_quiet())
    assert warned(light.measure(INCAST, "plan.phase=2s")) == ["h1", "h3"]


@pytest.mark.long
def test_drops_by_class_show_that_etl_is_dropped_first(lossless):
    lossless.set_fabric("pfc-isolated", "--weights", "50:50")
    summary = lossless.measure(
        BOTH, ONE_ROUND, "etl.from=h1,h2", "etl.to=h3",
        "etl.connections=64", "etl.burst=2MiB", flags=["--out", "kept"],
    )
    training, etl = (summary["workloads"][name]["together"] for name in ("training", "etl"))
    assert training["counters"]["discards"] == 0 < etl["counters"]["discards"]
    table = lossless.check(CROSSTALK, "report", "kept", "--verbose")
    assert re.search(r"Drops by class\n.*\n +training +DSCP 26 \(AF31\) +3 +0 +0 ", table)
