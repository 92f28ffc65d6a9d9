"""Leaves, spines and rails as probes find them, and rails over TCP, in namespaces."""

from pathlib import Path

import pytest
from harness import CROSSTALK, EXAMPLES, Lab, causes_in

HERE = Path(__file__).parent
SPINES = {f"spine{number}": f"198.18.200.{number}" for number in (1, 2, 3)}
RAILS = (EXAMPLES / "fabric/placement.toml", "training.transport=tcp", "checks=[]",
         "plan.phase=500ms")


@pytest.fixture(scope="module")
def routed(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("routed"), "--light", "--hosts", "4", "--rails", "2",
             "--leaves", "4", "--link", "50M") as lab:
        yield lab


def on_every(lab, switches, script):
    for switch in switches:
        lab.check(*lab.on(switch, "sh", "-ec", script))


def test_leaves_and_spines_are_found_and_a_missing_uplink_is_reported(routed):
    routed.rewire("--leaves", 4, "--spines", 3, faults=["down:leaf2/spine3"])
    found = routed.paths()
    assert found["leaves"] == [[f"h{host}/eth{rail}" for host in hosts]
                               for rail in (0, 1) for hosts in ((1, 2), (3, 4))]
    assert found["spines"] == list(SPINES.values())
    assert found["notes"] == [
        "No probe from 198.18.100.2 went through 198.18.200.3: that uplink is down"
    ]


def test_over_ipv6_a_probe_has_its_flows_label(routed):
    routed.rewire("--leaves", 4, "--spines", 2)
    with routed.capture(switch="spine2") as fields:
        found = routed.paths(HERE / "ring.toml", "--set", "host.all.address_family=ipv6",
                             "--set", "training.nic=eth0")
    assert found["leaves"] == [["h1", "h2"], ["h3", "h4"]]
    seen = {(int(port), int(label, 16)) for port, label in fields(
        "udp.dstport == 4791 && !icmpv6", "udp.srcport", "ipv6.flow")}
    assert all(port == 0xC000 | (label ^ label >> 14) & 0x3FFF for port, label in seen)
    assert {port for port, _ in seen} == {
        int(port) for route in found["routes"] for port, spine in route["ports"].items()
        if spine == "fd00:198:18::200:2"
    } != set()


def test_silent_spines_and_a_wider_hash_are_reported_and_leave_it_inconclusive(routed):
    routed.rewire("--leaves", 4, "--spines", 3)
    on_every(routed, SPINES, "nft 'table ip quiet { chain out {"
             " type filter hook output priority 0; drop; }; }'")
    silent = routed.paths(status=4)
    assert (len(silent["leaves"]), silent["spines"]) == (4, [])
    assert silent["notes"][0].startswith("No spine answered")

    routed.rewire("--leaves", 4, "--spines", 3)
    # The hash of the sending socket, which is new with each probe.
    on_every(routed, ["leaf1"], "echo 1 >/proc/sys/net/ipv4/fib_multipath_hash_policy")
    assert "hash on more than that" in routed.paths(status=4)["notes"][0]


def test_a_flat_fabric_is_one_leaf(light):
    found = light.paths()
    assert (found["leaves"], found["spines"]) == ([["h1", "h2", "h3"]], [])


def test_leaf_placement_undoes_a_bad_host_list(routed):
    routed.rewire("--leaves", 4)
    summary = routed.measure(*RAILS, "training.placement=leaf", "training.nic=eth0",
                             "training.hosts=h1,h3,h2,h4")
    assert summary["workloads"]["training"]["hosts"] == [f"h{n}/eth0" for n in (1, 2, 3, 4)]


@pytest.mark.parametrize("shape", [[], ["--rail-only"]], ids=["joined", "rail-only"])
@pytest.mark.long
def test_the_doctor_finds_swapped_cables_and_accept_samples_across_rails(routed, shape):
    routed.rewire(*shape)
    answer = routed.accept("--transport", "tcp", "--profile", HERE / "lenient.toml",
                           "--only", "doctor,rails")
    across = answer["stages"][1]
    assert across["verdict"] == ("none" if shape else "pass")
    assert [result["nics"] for result in across["results"]] == (
        [] if shape else [["h1/eth0", "h2/eth1"]]
    )
    routed.rewire(*shape, faults=["swap:h2"])
    assert sorted(causes_in(routed.doctor(status=1))["wrong_rail"]) == ["h2/eth0", "h2/eth1"]


def test_a_missing_path_is_refused_for_any_workload(routed):
    routed.rewire("--rail-only")
    for scenario in [
        (*RAILS, "training.placement=random"),
        (HERE / "shuffle.toml", "etl.engine=kernel", "etl.hosts=h[1-2]/eth0,h[3-4]/eth1"),
    ]:
        done = routed.run(*routed.scenario(*scenario))
        assert done.returncode == 2 and "no path joins" in done.stderr


@pytest.mark.parametrize("kernel_host", ["h1", "all"])
def test_a_shuffle_on_every_nic_sends_its_bursts_on_each_rail(routed, kernel_host):
    def bytes_sent():
        return [routed.received_by(f"{host}-eth{rail}")["bytes"]
                + routed.received_by(f"{host}-dpdk{rail}")["bytes"]
                for host in ("h1", "h2", "h3", "h4") for rail in (0, 1)]

    routed.rewire("--rail-only")
    before = bytes_sent()
    summary = routed.measure(HERE / "shuffle.toml", "etl.nic=all", "etl.every=500ms",
                             "plan.warmup=0s", f"host.{kernel_host}.engine=kernel")
    etl = summary["workloads"]["etl"]
    other = "eth" if kernel_host == "all" else "dpdk"
    assert etl["hosts"][4:6] == ["h1/eth1", f"h2/{other}1"] and len(etl["hosts"]) == 8
    assert etl["alone"]["bytes_sent"] == etl["alone"]["bytes_received"]
    # Each NIC sends the two measured bursts, and perhaps some more while the phase ends.
    carried = [after - earlier for after, earlier in zip(bytes_sent(), before)]
    assert min(carried) > 2_000_000
    assert 1 < sum(carried) / etl["alone"]["bytes_sent"] < 1.2


def test_a_nic_that_is_down_costs_only_its_own_rail(routed):
    routed.rewire()
    routed.check(*routed.on("h3", "ip", "link", "set", "eth1", "down"))
    try:
        summary = routed.measure(*RAILS, status=4)
    finally:
        routed.check(*routed.on("h3", "ip", "link", "set", "eth1", "up"))
    assert causes_in(summary) == {"rail_down": ["h3/eth1"]}
    first, second = summary["workloads"]["training"]["rails"]
    assert first["alone"]["count"] > 0 and second["alone"]["count"] is None


def test_a_check_on_a_rail_that_the_hosts_lack_is_refused(routed):
    routed.rewire()
    done = routed.run(CROSSTALK, "run", RAILS[0], "--set", RAILS[1],
                      "--set", "checks=['training.rails.2.alone.count > 0']")
    assert done.returncode == 2 and "rails.2" in done.stderr and "Load:" not in done.stderr
