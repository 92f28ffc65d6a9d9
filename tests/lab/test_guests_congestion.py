"""Our TCP beside Linux's. In guests, no socket buffer keeps a sender out of the switch's queue."""

import json
import re
import time
from collections import Counter
from pathlib import Path
from statistics import mean

import pytest
from harness import CROSSTALK_LAB, read_until, wait_until

pytestmark = pytest.mark.guests

SHUFFLE = Path(__file__).parent / "shuffle.toml"
# No flow ever waits for the others to finish a burst.
ENDLESS = ["etl.burst=1GiB", "plan.deadline=100ms"]


def start_load(guests, *settings, flags=()):
    process = guests.start(*guests.scenario(SHUFFLE, *ENDLESS, *settings, flags=flags))
    read_until(process.stderr, "Load:")
    loaded = guests.bytes_through_switch() + 200_000
    wait_until(lambda: guests.bytes_through_switch() > loaded)
    return process


@pytest.fixture
def marking_router(guests):
    """h3 forwards at 10 Mb/s, through a queue of 1 MB that marks from 60 kB.

    Without `nodrop` it would drop what it cannot mark, such as h3's own ARP.
    """
    guests.check(*guests.on("h3", "sh", "-ec", """
        cd /proc/sys/net/ipv4; echo 1 > ip_forward
        echo 0 | tee conf/all/send_redirects conf/eth0/send_redirects
        tc qdisc add dev eth0 root handle 1: tbf rate 10mbit burst 10k limit 1m
        tc qdisc add dev eth0 parent 1:1 red limit 1000000 min 60000 max 64200 \\
            avpkt 4200 burst 15 probability 1 bandwidth 10mbit ecn nodrop"""))
    yield "198.18.0.3"
    guests.check(*guests.on("h3", "sh", "-ec", """
        echo 0 > /proc/sys/net/ipv4/ip_forward; tc qdisc delete dev eth0 root"""))


def agent_behind(guests, router, host, port):
    return guests.add_agent(host, port, "--dpdk-port", "dpdk0", "--dpdk-gateway", router,
                            "--dpdk-address", f"198.18.1.{host[1:]}/32")[0]


@pytest.mark.parametrize("seconds", [30, 90])
@pytest.mark.long
def test_eight_of_our_cubic_flows_share_a_port_evenly_with_eight_of_linuxs(guests, seconds):
    guests.check(CROSSTALK_LAB, "qos", "none")
    guests.check(*"tc qdisc replace dev h3 parent 1:10 bfifo limit 600000".split())
    # A sender clocked at the shared port's own rate would take each place in its queue as it frees.
    for uplink in ("h1-up", "h2-up"):
        guests.check("tc", "qdisc", "delete", "dev", uplink, "root")
    try:
        process = start_load(guests, "etl.from=h1,h2", "etl.to=h3", "etl.connections=8",
                             "etl.congestion=cubic", "etl.engine=kernel", "host.h1.engine=dpdk",
                             f"plan.phase={seconds + 6}s")
        time.sleep(5)
        before = [guests.received_by(host)["bytes"] for host in ("h1", "h2")]
        time.sleep(seconds)
        ours, linuxs = (guests.received_by(f"h{n + 1}")["bytes"] - before[n] for n in range(2))
        assert json.loads(process.communicate(timeout=60)[0])["complete"]
    finally:
        guests.check(CROSSTALK_LAB, "qos", "none")
    print(f"our share: {ours / (ours + linuxs):.3f}")
    assert ours + linuxs > 0.9 * 20e6 / 8 * seconds
    assert 0.4 <= ours / (ours + linuxs) <= 0.6


@pytest.mark.long
def test_our_dctcp_keeps_a_marking_queue_short_and_loses_nothing(guests, marking_router):
    hosts = ",".join(agent_behind(guests, marking_router, host, 7520) for host in ("h1", "h2"))
    process = start_load(guests, "etl.from=h1", "etl.congestion=dctcp", "plan.warmup=2s",
                         "plan.phase=10s", flags=["--hosts", hosts])
    time.sleep(2)
    reports = guests.check(*guests.on(
        "h3", "sh", "-c", "for n in $(seq 12); do tc -s -j qdisc show dev eth0; sleep 0.2; done"
    ))
    etl = json.loads(process.communicate(timeout=60)[0])["workloads"]["etl"]
    queues = [json.loads(line)[-1] for line in reports.splitlines()]
    backlog = mean(queue["backlog"] for queue in queues)
    print(f"backlog: {backlog:.0f} B, goodput: {etl['alone']['goodput_Gbps'] * 1000:.2f} Mb/s")
    assert queues[-1]["marked"] > 100 and queues[-1]["drops"] == 0
    assert backlog < 100_000
    assert etl["alone"]["goodput_Gbps"] > 0.85 * 0.01


@pytest.mark.long
def test_cubic_with_ecn_echoes_and_reacts_to_marks_both_ways_with_linux(guests, marking_router):
    hosts = ["--hosts", agent_behind(guests, marking_router, "h1", 7522) + ",h2=198.19.0.2"]
    settings = ["host.h2.engine=kernel", "etl.ecn=true", "etl.burst=512KiB", "plan.phase=3s"]
    refused = guests.run(*guests.scenario(SHUFFLE, *settings, flags=hosts))
    assert refused.returncode == 2 and "h2: ecn = true" in refused.stderr
    remedy = re.search(r"run `(.*)`", refused.stderr)[1]
    route = f"198.18.1.1 via {marking_router}"
    guests.check(*guests.on("h2", "sh", "-ec", f"{remedy}; ip route add {route}"))
    try:
        with guests.capture(snap_length=128) as fields:
            etl = guests.measure(SHUFFLE, *settings, flags=hosts)["workloads"]["etl"]
    finally:
        guests.check(*guests.on("h2", "sh", "-ec", f"ip route delete {route}"))
    assert etl["alone"]["bytes_sent"] == etl["alone"]["bytes_received"]
    for flag in ("tcp.flags.ece", "tcp.flags.cwr"):
        senders = Counter(fields(f"{flag} == 1 && tcp.flags.syn == 0", "ip.src"))
        assert senders[("198.18.1.1",)] > 3 and senders[("198.18.0.2",)] > 3


@pytest.mark.long
def test_dctcp_on_a_vlan_crosses_between_our_tcp_and_linuxs(guests):
    # h1's NIC filters out the tags that its kernel has no interface for.
    guests.check(*guests.on("h1", *"ip link add tagged link dpdk0 up type vlan id 100".split()))
    guests.check(*guests.on("h2", "sh", "-ec", """
        ip link add tagged link eth0 up type vlan id 100
        ip address add 192.0.2.2/24 dev tagged"""))
    try:
        ours, _ = guests.add_agent("h1", 7521, "--dpdk-port", "dpdk0", "--dpdk-address",
                                   "192.0.2.1/24", "--dpdk-vlan", "100", "--link-rate", "20M")
        linuxs, _ = guests.add_agent("h2", 7521, "--nic", "tagged", "--link-rate", "20M")
        with guests.capture(snap_length=128) as fields:
            etl = guests.measure(
                SHUFFLE, "host.h2.engine=kernel", "etl.congestion=dctcp", "etl.burst=256KiB",
                flags=["--hosts", f"{ours},{linuxs}"],
            )["workloads"]["etl"]
    finally:
        for host in ("h1", "h2"):
            guests.check(*guests.on(host, "ip", "link", "delete", "tagged"))
    assert etl["alone"]["bytes_sent"] == etl["alone"]["bytes_received"] > 0
    assert etl["ceiling_Gbps"] == pytest.approx(2 * 0.02 * 4148 / 4242)
    data = fields("tcp.len > 1000", "ip.src", "vlan.id", "vlan.priority", "ip.dsfield.ecn")
    assert set(data) == {("192.0.2.1", "100", "1", "2"), ("192.0.2.2", "100", "0", "2")}
