"""DPDK on a PCI device. These tests use the guests last, because h1 loses its dpdk0."""

import re
from pathlib import Path

import pytest
from harness import summary_of

pytestmark = pytest.mark.guests

SHUFFLE = Path(__file__).parent / "shuffle.toml"


def agent_on(guests, interface, port):
    """Returns the interface's PCI address, and a function that runs a shuffle through it."""
    link = guests.check(*guests.on("h1", "readlink", "-f", f"/sys/class/net/{interface}/device/.."))
    device = Path(link.strip()).name
    entry, _ = guests.add_agent("h1", port, "--dpdk-port", device, "--dpdk-address",
                                "198.18.1.1/16", "--dpdk-mtu", "4200", "--link-rate", "20M")
    return device, lambda: guests.run(*guests.scenario(
        SHUFFLE, "etl.burst=512KiB", "plan.phase=3s", flags=["--hosts", f"{entry},h2=198.19.0.2"],
    ))


def test_a_port_that_carries_roce_is_not_offered_for_rebinding(guests):
    _, run = agent_on(guests, "eth0", 7504)
    done = run()
    assert done.returncode == 2 and "eth0 has the address 198.18.0.1" in done.stderr
    assert "engine=kernel" in done.stderr and "bind" not in done.stderr


@pytest.mark.long
def test_each_refusal_names_the_command_that_leads_to_a_run_with_hugepages(guests):
    device, run = agent_on(guests, "dpdk0", 7503)
    done = run()
    assert done.returncode == 2 and f"dpdk-devbind.py --bind=vfio-pci {device}" in done.stderr
    # The guests have no IOMMU, and so no vfio.
    guests.check(*guests.on("h1", "sh", "-ec", f"""
        cd /sys/bus/pci
        echo uio_pci_generic > devices/{device}/driver_override
        echo {device} > devices/{device}/driver/unbind
        echo {device} > drivers_probe"""))

    done = run()
    assert done.returncode == 2 and "of free hugepages" in done.stderr
    guests.check(*guests.on("h1", "sh", "-ec", re.search(r"run `(.*)`", done.stderr)[1]))

    before = guests.received_by("h1-dpdk0")["packets"]
    # Linux does the segmenting and checksums that the device was asked for, as frames leave.
    guests.check(*"ethtool --offload h1-up tx off tso off gso off".split())
    with guests.capture() as fields:
        done = run()
    etl = summary_of(done)["workloads"]["etl"]
    assert re.search("net_virtio .* TSO, LRO", done.stderr)
    segments = fields("ip.src == 198.18.1.1", "tcp.len", "tcp.checksum.status",
                      "ip.checksum.status")
    assert max(int(size) for size, _, _ in segments) == 4148
    assert {(tcp, ip) for _, tcp, ip in segments} == {("1", "1")}
    assert guests.received_by("h1-dpdk0")["packets"] - before < len(segments)
    assert etl["alone"]["bytes_sent"] == etl["alone"]["bytes_received"]
    assert etl["alone"]["ceiling_share"] > 0.7
