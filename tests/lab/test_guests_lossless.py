"""Known causes on Soft-RoCE: five guests with two ports each, on two lossless switches."""

import sys
from pathlib import Path

import pytest
from harness import CROSSTALK_LAB, EXAMPLES, Lab, causes_in, summary_of

pytestmark = [pytest.mark.guests, pytest.mark.long]

HERE = Path(__file__).parent
RING = (HERE / "ring.toml", "training.transport=rdma", "training.hosts=h1,h2,h4",
        "training.size=512KiB", "training.dscp=26", "plan.phase=2s")
SEEDS = range(1, 11)


@pytest.fixture(scope="module")
def fabric(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("lossless"), "--accel", "tcg", "--hosts", "5", "--rails", "2",
             "--switches", "2", "--link", "10M", "--qos", "pfc") as lab:
        yield lab


def test_an_incast_spreads_pauses_to_a_bystander_until_tcp_is_isolated(fabric):
    rounds = 3
    example = (EXAMPLES / "pause-spreading.toml", f"plan.rounds={rounds}", "plan.phase=2s")
    fabric.set_fabric("pfc")
    summary = fabric.measure(*example, status=1)
    probe, incast = summary["workloads"]["bystander"], summary["workloads"]["incast"]
    # The probe waits behind 64 kB or more at each switch's exit to h5, which takes 51 ms.
    assert probe["together"]["time_us"]["p50"] > 51_000
    assert probe["alone"]["count"] == probe["together"]["count"] == 2 * 50 * rounds
    assert summary["findings"][0]["code"] == "pause_spreading"
    assert causes_in(summary) == {"pause_spreading": ["h5"], "pfc_pause": ["h5"]}
    assert "s2/swp3" in summary["findings"][0]["evidence"]
    assert incast["together"]["counters"]["discards"] == 0
    assert probe["together"]["counters"]["retries"] == 0
    # Two senders share one port, so each must be stopped for half of the time.
    assert 0.35 < incast["together"]["counters"]["paused_share"] < 0.65

    fabric.set_fabric("pfc-isolated")
    summary = fabric.measure(*example)
    assert not {"pause_spreading", "pfc_pause"} & set(causes_in(summary))
    assert [each["priority"] for each in summary["workloads"].values()] == [0, 3]


@pytest.mark.parametrize("preset, port", [
    ("cumulus", "s2/swp3"), ("sonic-gnmic", "s2/Ethernet8"), ("snmp", "s2/Ethernet3"),
])
def test_the_congested_port_is_named_through_each_preset_with_pause_counters(fabric, preset, port):
    fabric.set_fabric("pfc")
    command = fabric.scenario(EXAMPLES / "pause-spreading.toml", "plan.rounds=1")
    summary = summary_of(fabric.run(CROSSTALK_LAB, "export", preset, "--", *command), 1)
    assert causes_in(summary) == {"pause_spreading": ["h5"], "pfc_pause": ["h5"]}
    assert port in summary["findings"][0]["evidence"]


@pytest.mark.parametrize("qos", ["pfc", "pfc-isolated"])
def test_two_hosts_with_two_ports_congest_a_switch(fabric, qos):
    weights = ["--weights", "50:50"] if qos == "pfc-isolated" else []
    fabric.set_fabric(qos, *weights)
    summary = fabric.measure(EXAMPLES / "two-hosts.toml", "plan.rounds=1", status=1)
    assert causes_in(summary)["pfc_pause"] == ["h2"]
    assert causes_in(summary).get("shared_queue") == (None if weights else ["h2"])


def test_a_slow_link_is_found_from_the_rings_own_times(fabric):
    fabric.set_fabric("pfc", faults=["slow-link:h2:50%"])
    summary = fabric.measure_without_switches(*RING)
    assert causes_in(summary) == {"slow_link": ["h2"]}
    assert "h2" in summary["workloads"]["training"]["alone"]["slowest_link"].values()


def test_loss_is_found_from_the_nics_own_counters(fabric):
    fabric.set_fabric("pfc", faults=["loss:h2:2%"])
    summary = fabric.measure_without_switches(*RING, "training.qp_timeout=17", "plan.phase=4s")
    assert causes_in(summary)["loss"] == ["h2"]
    assert summary["workloads"]["training"]["alone"]["counters"]["retries"] > 0


@pytest.mark.parametrize("fault, code, status", [
    ("loss:h2:1%", "loss", 0), ("slow-link:h4:50%", "slow_link", 0),
    ("remark:h1", "marks_rewritten", 0), ("pause-storm:h4", "slow_receiver", 3),
])
def test_each_fault_is_found_on_its_host(fabric, fault, code, status):
    fabric.set_fabric("pfc", faults=[fault])
    # A 100 Mb/s uplink into a 5 Mb/s port is paused for 95% of the time, which is the default.
    summary = fabric.measure(*RING, "plan.phase=4s", "plan.deadline=30s", "plan.abort_paused=97%",
                             status=status)
    host = fault.split(":")[1]
    assert summary["findings"][0]["code"] == code
    assert {place for where in causes_in(summary).values() for place in where} == {host}


def test_the_doctor_tries_rdma_on_every_rail(fabric):
    fabric.set_fabric("pfc", faults=["mtu:h2/eth1:1500", "remark:h4/eth0"])
    checkup = fabric.doctor(status=1)
    assert causes_in(checkup) == {"mtu_mismatch": ["h2/eth1"], "marks_rewritten": ["h4/eth0"]}
    rdma = [each for each in checkup["paths"] if each["name"].startswith("RDMA")]
    assert [(each["reached"], each["full_size"], each["dscp_as_expected"]) for each in rdma] == [
        (20, 20, 16), (20, 12, 20),
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_healthy_fabric_lightly_loaded_is_blamed_for_nothing(fabric, seed):
    fabric.set_fabric("pfc-isolated" if seed % 2 == 0 else "pfc")
    assert causes_in(fabric.measure(HERE / "quiet.toml", f"seed={seed}")) == {}


def test_clocks_set_seconds_apart_are_found_within_the_stated_error(fabric):
    fabric.set_fabric("pfc")
    for host, shift in (("h1", "+7 seconds"), ("h2", "-12 seconds")):
        fabric.check(*fabric.on(host, "date", "--set", shift))
    summary = fabric.measure(*RING, "training.size=32KiB", "plan.phase=200ms")
    clocks = {clock["host"]: clock for clock in summary["clocks"]}
    assert clocks["h1"]["offset_us"] - clocks["h2"]["offset_us"] > 15e6
    for host, clock in clocks.items():
        bounds = fabric.check(sys.executable, HERE / "icmp_clock.py", f"198.19.0.{host[1:]}")
        least, most = map(float, bounds.split())
        assert most - least < 5000 and clock["error_us"] < 50_000
        assert least - clock["error_us"] <= clock["offset_us"] <= most + clock["error_us"]
