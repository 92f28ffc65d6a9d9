"""What the engines need for line rate, in the light lab."""

import json
import os
import re
from pathlib import Path

import pytest
from harness import BUILD, CROSSTALK, Lab, read_until, run, summary_of, total_of

HERE = Path(__file__).parent
RING, SHUFFLE = HERE / "ring.toml", HERE / "shuffle.toml"
CPU = min(os.sched_getaffinity(0))
OTHERS = ["h2=198.19.0.2", "h3=198.19.0.3"]


def assert_exact(workload):
    assert workload["alone"]["bytes_sent"] == workload["alone"]["bytes_received"] > 0


def memif_agents(light, *flags):
    """Starts two agents on h1, joined by a memif link."""
    entries = []
    for number, role in ((1, "client,zero-copy=yes"), (2, "server")):
        entry, _ = light.add_agent("h1", 7500 + number, *flags, "--dpdk-port",
                                   f"net_memif0,socket=/test,role={role}",
                                   "--dpdk-address", f"192.0.2.{number}/24")
        entries.append(f"m{number}={entry.split('=')[1]}")
    return ["--hosts", ",".join(entries)]


@pytest.mark.alone
def test_two_queues_fill_the_link_though_a_packet_socket_cannot_be_steered(light):
    # The lab's queues are outside its hosts. Unless each interface holds back its sender, as a NIC
    # does, Linux fills its link's queue. Its acknowledgements then wait there, and slow the others.
    shaper = "root tbf rate 100mbit burst 11000 overhead 24 limit 2000000".split()
    for host, port in (("h1", "dpdk0"), ("h2", "eth0"), ("h3", "dpdk0")):
        light.check(*light.on(host, "tc", "qdisc", "replace", "dev", port, *shaper))
    etl = light.measure(SHUFFLE, "etl.threads=2", "host.h2.engine=kernel", "etl.congestion=cubic",
                        flags=["--out", "kept"])["workloads"]["etl"]
    assert_exact(etl)
    assert etl["alone"]["ceiling_share"] > 0.6
    assert total_of(Path("kept"), "handed_over") > 1000
    assert [(core["host"], core["thread"]) for core in etl["cores"]] == [
        (f"h{host}", thread) for host in (1, 2, 3) for thread in (0, 1)
    ]
    assert all(0 < core["busy_alone"] <= etl["alone"]["cpu_busy"] for core in etl["cores"])


def test_on_two_memif_queues_every_flow_stays_with_its_thread(light):
    summary = light.measure(SHUFFLE, "etl.threads=2", "etl.connections=500", "etl.burst=16MiB",
                            flags=[*memif_agents(light), "--out", "kept"])
    assert_exact(summary["workloads"]["etl"])
    assert summary["emulated"] and total_of(Path("kept"), "handed_over") == 0


def test_linux_takes_what_tso_makes_of_our_large_segments(light):
    """Our virtio port speaks vhost-user to testpmd, whose tap driver does the segmenting."""
    commands = ["port stop all", "csum set ip hw 1", "csum set tcp hw 1", "tso set 1348 1",
                "csum mac-swap off 0", "csum mac-swap off 1", "set fwd csum", "port start all",
                "start"]
    Path("commands").write_text("\n".join(commands) + "\n")
    nic = light.start(*light.on(
        "h2", "timeout", "120", "stdbuf", "-oL", "dpdk-testpmd", f"--lcores=(0,1)@{CPU}",
        "--no-huge", "-m", "256", "--no-pci", "--no-shconf", "--no-telemetry",
        "--vdev", "net_vhost0,iface=/run/vhost,tso=1", "--vdev", "net_tap0,iface=cut", "--",
        "--total-num-mbufs=16384", "--cmdline-file=commands", "--stats-period=1",
        "--no-lsc-interrupt", "--disable-link-check",
    ))
    read_until(nic.stdout, "Port statistics")
    light.check(*light.on("h2", "sh", "-ec", """
        ip link set cut address 02:00:00:00:00:02 up; ip address add 192.0.2.2/24 dev cut"""))
    # The tap driver counts the Ethernet header against its MTU of 1500.
    ours, _ = light.add_agent("h1", 7500, "--dpdk-port", "net_virtio_user0,path=/run/vhost",
                              "--dpdk-address", "192.0.2.1/24", "--dpdk-mtu", "1400")
    linuxs, _ = light.add_agent("h2", 7500, "--nic", "cut")
    done = light.run(*light.scenario(SHUFFLE, "host.h2.engine=kernel", "etl.from=h1",
                                     "etl.rate=200M", flags=["--hosts", f"{ours},{linuxs}"]))
    etl = summary_of(done)["workloads"]["etl"]
    assert "TSO" in done.stderr
    assert_exact(etl)

    counters = json.loads(light.check(*light.on("h2", "nstat", "-asz", "--json")))["kernel"]
    assert counters["TcpInCsumErrors"] == counters["IpInHdrErrors"] == 0
    assert counters["IpInReceives"] >= etl["alone"]["bytes_sent"] / 1348
    frames, size = 0, 0
    while size < etl["alone"]["bytes_sent"]:
        read_until(nic.stdout, "statistics for port 0")
        frames, _, size = map(int, re.findall(r"\d+", nic.stdout.readline()))
    assert size / frames > 2 * 1400


@pytest.mark.parametrize("engine", ["dpdk", "kernel"])
def test_a_rate_is_kept(light, engine):
    etl = light.measure(SHUFFLE, f"etl.engine={engine}", "etl.rate=30M", "etl.threads=2",
                        "plan.phase=2s")["workloads"]["etl"]
    assert etl["offered_Gbps"] == pytest.approx(3 * 0.03)
    assert etl["alone"]["goodput_Gbps"] == pytest.approx(3 * 0.03, rel=0.1)


def test_the_dpdk_loop_allocates_nothing_even_under_loss(light):
    light.drop("h1, h2, h3", "ip protocol tcp ip length > 1000 numgen random mod 100 < 3")
    port = ["--dpdk-port", "dpdk0", "--dpdk-address", "198.18.1.1/16"]
    assert light.allocations_under_load("h1", port, OTHERS, SHUFFLE, "etl.threads=2",
                                        "etl.rate=20M", "plan.phase=4s") == 0


def test_a_shared_port_follows_the_kernels_routes_and_neighbours(light):
    def next_hop(peer):
        return light.run(*light.on("h1", BUILD / "next-hop", "eth0", "198.18.0.1", peer))

    light.check(*light.on("h1", "sh", "-ec", """
        ip route add 192.0.2.0/24 via 198.18.0.3 table 7; ip rule add from 198.18.0.1 table 7"""))
    assert next_hop("198.18.0.2").stdout == "198.18.0.2 52:54:00:00:00:02\n"
    assert next_hop("192.0.2.9").stdout == "198.18.0.3 52:54:00:00:00:03\n"
    # With BGP unnumbered, an IPv4 route has an IPv6 gateway.
    light.check(*light.on("h1", *"ip route add 203.0.113.0/24 via inet6 fd00:198:18::2".split()))
    assert next_hop("203.0.113.9").stdout == "203.0.113.9 52:54:00:00:00:02\n"


def test_too_few_cores_get_the_command_that_fixes_it(light):
    warned = light.run(*light.scenario(SHUFFLE, "etl.threads=64", "etl.engine=kernel",
                                       "plan.phase=100ms", "etl.hosts=h1,h2"))
    assert warned.returncode == 0
    assert re.search(r"warning: h1, h2: .*too few cores.*agent --cores 1-64", warned.stderr)

    entry, _ = light.add_agent("h1", 7500, "--nic", "eth0", "--cores", CPU)
    hosts = ["--hosts", ",".join([entry, *OTHERS])]
    refused = light.run(*light.scenario(RING, "training.threads=2", flags=hosts))
    assert refused.returncode == 2 and "h1: the agent has too few cores" in refused.stderr
    remedy = re.search(r"`--set (\S+)`", refused.stderr)[1]
    cores = light.measure(RING, remedy, flags=hosts)["workloads"]["training"]["cores"]
    assert cores[0]["cpu"] == CPU


def test_a_rate_that_a_core_set_makes_its_check_inconclusive(tmp_path):
    """Two agents spin on one core, and no link is shaped."""
    with Lab(tmp_path, "--light", "--link", "none", "--hosts", "2") as lab:
        agents = [lab.add_agent(host, 7500, "--nic", "eth0", "--cores", CPU)[0]
                  for host in ("h1", "h2")]
        summary = lab.measure(RING, "checks=training.alone.busbw_GBps>=1000", status=4,
                              flags=["--hosts", ",".join(agents), "--out", "kept"])
    assert "generator_limited" in {finding["code"] for finding in summary["findings"]}
    assert "not the fabric" in summary["checks"][0]["reason"]
    details = run(CROSSTALK, "report", "kept", "--verbose").stdout
    assert "Headroom alone: the busiest core" in details


@pytest.mark.long
@pytest.mark.alone
def test_sixteen_gibibytes_are_summed_right(light):
    for port in (7501, 7502):
        read_until(light.start(CROSSTALK, "agent", "--listen", f":{port}").stderr, "listening")
    training = light.measure(
        RING, "training.size=16GiB", "plan.warmup=0", "plan.deadline=4min",
        flags=["--hosts", "127.0.0.1:7501,127.0.0.1:7502"],
    )["workloads"]["training"]
    assert (training["wrong"], training["verified"]) == (0, 1)
    assert training["alone"]["bytes_sent"] % (2 * 16 << 30) == 0
