"""What real hosts have and the shared guests lack: an IOMMU, real drivers' NICs, and bonds."""

import re
from pathlib import Path

import pytest
from harness import Lab, causes_in, summary_of, total_of, wait_until

pytestmark = [pytest.mark.guests, pytest.mark.long]

HERE = Path(__file__).parent
RING = (HERE / "ring.toml", "training.transport=rdma", "training.size=512KiB", "plan.phase=2s")


@pytest.mark.parametrize("model, driver, threads", [
    ("virtio", "net_virtio", 2), ("e1000e", "net_e1000_em", 1), ("vmxnet3", "net_vmxnet3", 2),
])
def test_dpdk_runs_through_vfio_behind_an_iommu(tmp_path, model, driver, threads):
    with Lab(tmp_path, "--accel", "tcg", "--hosts", "2", "--mtu", "1500", "--link", "10M",
             "--dpdk-nic", model) as lab:
        device = "/sys/bus/pci/devices/0000:00:10.0"
        group = lab.check(*lab.on("h1", "readlink", f"{device}/iommu_group"))
        assert Path(group.strip()).name in lab.check(*lab.on("h1", "ls", "/dev/vfio")).split()
        # The hosts send in turn. If both sent at once, h2's acknowledgements would wait behind its
        # own data in the lab's queue, and slow h1.
        for sender in ("h1", "h2"):
            done = lab.run(*lab.scenario(
                HERE / "shuffle.toml", "etl.burst=512KiB", "plan.phase=4s", f"etl.from={sender}",
                f"etl.threads={threads}", "host.h2.engine=kernel", flags=["--out", sender]))
            etl = summary_of(done)["workloads"]["etl"]
            assert driver in done.stderr
            assert etl["alone"]["bytes_sent"] == etl["alone"]["bytes_received"]
            assert etl["alone"]["ceiling_share"] > 0.6
            if threads > 1:
                assert re.search(f"{driver} .*RSS", done.stderr)
            # QEMU's vmxnet3 accepts the RSS table, but delivers every frame to the first queue.
            if model == "virtio":
                assert total_of(tmp_path / sender, "handed_over") == 0


@pytest.fixture
def two_rails(tmp_path):
    with Lab(tmp_path, "--accel", "tcg", "--hosts", "2", "--rails", "2", "--link", "10M") as lab:
        yield lab


def test_roce_runs_over_a_bond_and_its_members_counters_are_read(two_rails):
    entries = []
    for number in (1, 2):
        two_rails.check(*two_rails.on(f"h{number}", "sh", "-ec", f"""
            ip link add bond1 mtu 4200 type bond mode active-backup miimon 100
            for rail in 0 1; do
                rdma link del rxe$rail; ip address flush eth$rail
                ip link set eth$rail down; ip link set eth$rail master bond1
            done
            ip link set bond1 up; ip address add 198.18.0.{number}/16 dev bond1
            rdma link add rxe_bond type rxe netdev bond1"""))
        entries.append(two_rails.add_agent(f"h{number}", 7505, "--link-rate", "10M")[0])
    summary = two_rails.measure(*RING, flags=["--hosts", ",".join(entries)])
    assert summary["workloads"]["training"]["alone"]["ceiling_share"] > 0.7
    bonds = [port for port in summary["ports"] if port["port"] == "bond1"]
    assert [bond["counters"].get("link_flaps") for bond in bonds] == [0, 0]


def test_the_doctor_names_only_the_port_that_lacks_rdma(two_rails):
    two_rails.check(*two_rails.on("h2", "rdma", "link", "del", "rxe0"))
    (finding,) = two_rails.doctor(status=1)["findings"]
    assert (finding["where"], finding["evidence"]) == (["h2/eth0"], "eth0 has no RDMA device")


def test_the_doctor_names_an_address_that_other_hosts_cannot_reach(tmp_path):
    with Lab(tmp_path, "--accel", "tcg", "--hosts", "2", "--leaves", "2") as lab:
        lab.check(*lab.on("h2", "sh", "-ec", """
            ip address del 198.18.0.2/16 dev eth0; ip address add 192.0.2.2/32 dev eth0
            ip address add 198.18.0.2/16 dev eth0; sleep 1"""))
        report = lab.doctor(status=1)
        assert causes_in(report) == {"host_not_ready": ["h2"]}
        assert "sends from 192.0.2.2/32" in report["findings"][0]["evidence"]


def test_a_ring_connects_although_arp_is_lost_for_three_seconds(tmp_path):
    with Lab(tmp_path, "--accel", "tcg", "--hosts", "2") as lab:
        lab.drop("h1", "ether type arp")
        process = lab.start(*lab.scenario(*RING, "plan.check_paths=false"))
        wait_until(lambda: re.search(r"packets ([4-9]|\d\d)", lab.check("nft", "list", "ruleset")))
        lab.check("nft", "flush", "ruleset")
        _, errors = process.communicate(timeout=120)
        assert process.returncode == 0, errors
