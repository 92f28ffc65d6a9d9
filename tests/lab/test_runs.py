"""Whole runs in the light lab."""

import json
import re
import sqlite3
import sys
from collections import defaultdict
from pathlib import Path

import psutil
import pytest
from harness import CROSSTALK, EXAMPLES, read_until, run, wait_until

HERE = Path(__file__).parent
RING, SHUFFLE, BOTH = HERE / "ring.toml", HERE / "shuffle.toml", HERE / "both.toml"
GREETING_BYTES = 24


@pytest.mark.alone
def test_a_run_leaves_a_folder_that_report_reads_back(light):
    summary = light.measure(BOTH, "checks=training.wrong==0", flags=["--out", "kept"])
    training, etl = summary["workloads"]["training"], summary["workloads"]["etl"]
    assert (summary["complete"], summary["emulated"], summary["verdict"]) == (True, True, "pass")
    assert (training["transport"], training["wrong"], etl["engine"]) == ("tcp", 0, "dpdk")
    slowdown = training["slowdown"]["mean"]
    assert slowdown["low"] < slowdown["value"] < slowdown["high"] and slowdown["value"] > 1.2
    assert training["alone"].keys() == training["together"].keys()
    assert training["ceiling_GBps"] == pytest.approx(0.1 / 8 * 1448 / 1538)
    for workload in (training, etl):
        assert 0.6 < workload["alone"]["ceiling_share"] < 1.03
        assert workload["together"]["bytes_sent"] == workload["together"]["bytes_received"] > 0
        assert workload["slowdown"]["p99"]["low"] is None and "slowdown.p99" in workload["reasons"]

    assert json.loads(Path("kept/summary.json").read_text()) == summary
    Path("kept/summary.json").unlink()
    assert json.loads(run(CROSSTALK, "report", "kept", "--json").stdout) == summary
    table = run(CROSSTALK, "report", "kept").stdout
    assert "emulated" in table and re.search(r"training took \d\.\d+× as long beside etl", table)

    (mean_of_slowest,), = sqlite3.connect("kept/run.db").execute("""
        SELECT avg(slowest) FROM (SELECT max(duration_ns) AS slowest FROM samples JOIN phases
        USING (phase) WHERE samples.workload = 0 AND name = 'alone' GROUP BY phase, number)""")
    assert training["alone"]["time_us"]["mean"] == pytest.approx(mean_of_slowest / 1000)
    again = light.run(*light.scenario(BOTH, flags=["--out", "kept"]))
    assert again.returncode == 2 and "never overwritten" in again.stderr


@pytest.mark.alone
def test_the_tcp_example_passes(jumbo):
    summary = jumbo.measure(EXAMPLES / "tcp-only.toml")
    etl = summary["workloads"]["etl"]
    assert etl["alone"]["count"] == 3 * 3 * 10
    assert etl["alone"]["goodput_Gbps"] == pytest.approx(etl["offered_Gbps"], rel=0.1)


@pytest.mark.parametrize("check, status, verdict", [
    ("training.alone.ceiling_share>0.1", 0, "pass"),
    ("training.alone.ceiling_share>2", 1, "fail"),
    ("training.alone.time_us.p99<1e9", 4, "inconclusive"),
])
@pytest.mark.alone
def test_the_exit_status_follows_the_checks(jumbo, check, status, verdict):
    summary = jumbo.measure(RING, f"checks={check}", status=status)
    assert summary["verdict"] == summary["checks"][0]["verdict"] == verdict
    assert summary["workloads"]["training"]["slowdown"] is None


def test_agents_given_no_port_use_the_control_interface_and_claim_no_ceiling(light):
    for port in (7501, 7502):
        read_until(light.start(CROSSTALK, "agent", "--listen", f":{port}").stderr, "listening")
    summary = light.measure(
        BOTH, "etl.engine=kernel", "plan.rounds=1",
        flags=["--hosts", "127.0.0.1:7501,127.0.0.1:7502"],
    )
    etl = summary["workloads"]["etl"]
    assert etl["ceiling_Gbps"] is None and "--link-rate" in etl["reasons"]["ceiling_Gbps"]
    assert etl["alone"]["bytes_sent"] == etl["alone"]["bytes_received"] > 0


@pytest.mark.alone
def test_threads_with_a_core_of_their_own_are_pinned_and_never_sleep(light):
    # Agents on one machine divide its cores. These two believe that each has its own.
    for host in ("h1", "h2"):
        Path(host).write_text(host)
        light.check(*light.on(host, "mount", "--bind", host, "/proc/sys/kernel/random/boot_id"))
    process = light.start(*light.scenario(
        SHUFFLE, "plan.phase=3s", flags=["--hosts", "h1=198.19.0.1,h2=198.19.0.2", "--out", "kept"]
    ))

    def pinned_threads():
        processes = psutil.Process(light.process.pid).children(recursive=True)
        workers = [each for each in processes if each.name() == "crosstalk-work"]
        threads = [psutil.Process(thread.id) for worker in workers for thread in worker.threads()]
        return sum(len(thread.cpu_affinity()) == 1
                   for thread in threads if thread.name() == "crosstalk-poll")

    read_until(process.stderr, "Load:")
    wait_until(lambda: light.bytes_through_switch() > 1_000_000)
    # A poll thread needs a whole core, and the agent another.
    lanes = 2 if psutil.cpu_count(logical=False) >= 2 else 0
    assert pinned_threads() == lanes
    assert json.loads(process.communicate(timeout=60)[0])["complete"]
    naps = sqlite3.connect("kept/run.db").execute("SELECT value FROM counters WHERE name='nap_ns'")
    assert naps.fetchall().count((0,)) == lanes


@pytest.mark.parametrize("loss_percent", [0, 1])
def test_our_tcp_moves_exact_counts_to_and_from_linux(light, loss_percent):
    light.drop("h1, h2, h3", f"ip protocol tcp numgen random mod 100 < {loss_percent}")
    with light.capture(snap_length=128) as fields:
        summary = light.measure(SHUFFLE, "host.h2.engine=kernel", "plan.phase=2s")
    etl = summary["workloads"]["etl"]
    assert etl["engine"] == "mixed"
    assert etl["alone"]["bytes_sent"] == etl["alone"]["bytes_received"]
    assert etl["alone"]["bytes_sent"] % 1000003 == 0 and etl["alone"]["unfinished"] == 0

    # Each sender's FIN stands right after its last byte.
    fins = set(fields("tcp.flags.fin == 1 && tcp.dstport < 21000", "tcp.stream", "tcp.nxtseq"))
    assert sum(int(end) - 2 - GREETING_BYTES for _, end in fins) == etl["alone"]["bytes_sent"]
    syns = fields("tcp.flags.syn == 1 && ip.src == 198.18.1.0/24", "tcp.options.mss_val",
                  "tcp.options.wscale.shift", "tcp.options.sack_perm", "tcp.options.timestamp")
    assert syns and all(all(options) for options in syns)
    assert set(fields("tcp.flags.syn == 1 || tcp.len > 0", "ip.dsfield.dscp")) == {("8",)}
    if loss_percent:
        assert int(re.search(r"packets (\d+)", light.check("nft", "list", "ruleset"))[1]) > 50
        sackers = set(fields("tcp.options.sack_le", "ip.src"))
        assert {("198.18.0.2",), ("198.18.1.1",)} <= sackers


@pytest.mark.alone
def test_our_tcp_takes_linuxs_merged_segments_with_unfinished_checksums(light):
    light.check(*light.on(
        "h2", "sh", "-c", "ethtool -K eth0 tx on tso on gso on; ip link set eth0 gso_max_segs 16"
    ))
    etl = light.measure(SHUFFLE, "host.h2.engine=kernel", "etl.from=h2")["workloads"]["etl"]
    assert etl["alone"]["bytes_sent"] == etl["alone"]["bytes_received"]
    assert etl["alone"]["ceiling_share"] > 0.6


def test_our_tcp_crosses_a_router(light):
    light.check(*light.on("h3", "sh", "-ec", """
        echo 1 > /proc/sys/net/ipv4/ip_forward
        ip address add 192.0.2.1/25 dev eth0; ip address add 192.0.2.129/25 dev eth0"""))
    agents = [
        light.add_agent(host, 7500, "--dpdk-port", "dpdk0", "--dpdk-address",
                        f"192.0.2.{router + 1}/25", "--dpdk-gateway", f"192.0.2.{router}")[0]
        for host, router in (("h1", 1), ("h2", 129))
    ]
    with light.capture(snap_length=128) as fields:
        etl = light.measure(SHUFFLE, flags=["--hosts", ",".join(agents)])["workloads"]["etl"]
    assert etl["alone"]["bytes_sent"] == etl["alone"]["bytes_received"] > 0
    assert set(fields("tcp.len > 1000", "ip.ttl")) == {("64",), ("63",)}


def test_shuffles_share_a_dpdk_port_with_many_connections(light):
    Path("two.toml").write_text(SHUFFLE.read_text() + """
        [[shuffle]]
        name = "ingest"
        from = "h1,h2"
        to = "h3"
        burst = "256KiB"
        connections = 300""")
    for workload in light.measure("two.toml")["workloads"].values():
        assert workload["together"]["bytes_sent"] == workload["together"]["bytes_received"] > 0


def test_phases_start_together_on_clocks_seconds_apart(light):
    with light.capture(snap_length=128) as fields:
        light.measure(SHUFFLE, "plan.phase=200ms", "plan.check_paths=false",
                      flags=["--out", "kept"])
    query = "SELECT host, offset_ns, error_ns FROM clocks"
    offsets = sqlite3.connect("kept/run.db").execute(query).fetchall()
    assert len(offsets) == 2 * 3
    for host, offset, error in offsets:
        assert abs(offset - (host + 1) * 3 * 10**9) <= error

    first_seen = {}
    for source, time in fields("tcp.len > 1000", "ip.src", "frame.time_relative"):
        first_seen.setdefault(source, float(time))
    assert len(first_seen) == 3 and max(first_seen.values()) - min(first_seen.values()) < 0.25


@pytest.mark.long
def test_a_rounds_phases_share_their_ports_and_rounds_do_not(light):
    with light.capture(snap_length=128) as fields:
        light.measure(BOTH, "plan.rounds=2", "plan.phase=100ms", "host.h1.engine=kernel",
                      "plan.check_paths=false")
    dials = defaultdict(set)
    for *flow, sequence in fields("tcp.flags == 0x002", "ip.src", "ip.dst", "tcp.srcport",
                                  "tcp.dstport", "tcp.seq_raw"):
        dials[tuple(flow)].add(sequence)
    # Each of a round's 6 + 24 flows opens alone and together; the first round's, once before that.
    assert sorted(map(len, dials.values())) == [2] * 30 + [3] * 30


def test_bursts_that_outrun_the_link_are_overloaded_not_slowed(light):
    etl = light.measure(BOTH, "etl.every=25ms", "plan.rounds=1")["workloads"]["etl"]
    assert etl["alone"]["overloaded"] and etl["slowdown"]["mean"]["value"] is None


def test_a_starved_ring_is_a_lower_bound_that_can_fail_but_not_pass(light):
    checks = 'checks=["training.alone.time_us.max < 1e9", "training.alone.time_us.max < 1e5"]'
    # Greetings pass, and nothing larger.
    light.drop("h2", "ip length > 1000")
    summary = light.measure(RING, "plan.deadline=500ms", checks, status=1)
    assert [check["verdict"] for check in summary["checks"]] == ["inconclusive", "fail"]
    assert summary["workloads"]["training"]["wrong"] is None
    assert summary["findings"][0]["code"] == "unfinished"


def test_a_bit_flipped_by_a_relay_fails_the_run(light):
    relay = light.start(*light.on("h2", sys.executable, HERE / "flipping_relay.py", "9000", "1000"))
    read_until(relay.stdout, "listening")
    light.check(*light.on("h2", "nft", "-f", "-"), input="""table ip faults { chain divert {
        type nat hook prerouting priority -100; tcp dport 20000-20999 dnat to 198.18.0.2:9000; }; }
    """)
    summary = light.measure(RING, "training.reduce=always", status=1)
    assert summary["workloads"]["training"]["wrong"] > 0
    assert (summary["verdict"], summary["findings"][0]["code"]) == ("fail", "wrong_sum")
