"""Real verbs, on Soft-RoCE in the shared guests."""

import json
import sqlite3
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
from harness import CROSSTALK_LAB, EXAMPLES, ROOT, causes_in, read_until, wait_until

pytestmark = pytest.mark.guests

RING = Path(__file__).parent / "ring.toml"
BESIDE = EXAMPLES / "lab.toml"
RDMA = "training.transport=rdma"

WRITE_FIRST, WRITE_LAST_WITH_IMMEDIATE, WRITE_ONLY, WRITE_ONLY_WITH_IMMEDIATE = 6, 9, 10, 11
ACKNOWLEDGE = 17
CREDIT_BYTES, GREETING_BYTES = 64, 4096
SIZE_BITS = 0xFFFFFF


def roce_packets(fields):
    """Returns each RoCE request packet once, even if it was retransmitted."""
    rows = fields(
        f"infiniband.bth.opcode != {ACKNOWLEDGE}", "ip.src", "infiniband.bth.destqp",
        "infiniband.bth.psn", "ip.dst", "infiniband.bth.opcode", "infiniband.reth.dmalen",
        "infiniband.immdt", "ip.dsfield.dscp", "udp.srcport",
    )
    return [
        dict(source=source, opcode=int(opcode), length=int(length or 0), dscp=int(dscp), port=port,
             immediate=int(immediate.replace(":", ""), 16) if immediate else None)
        for source, _, _, _, opcode, length, immediate, dscp, port in set(rows)
    ]


def iterations_of(run_folder):
    (count,), = sqlite3.connect(run_folder / "run.db").execute(
        "SELECT sum(value) FROM counters WHERE name = 'started' AND workload = 0 AND rank = 0"
    )
    return count


def test_exec_passes_input_output_and_status(guests):
    script = "hostname; cat; ls /sys/class/infiniband >&2; exit 5"
    done = guests.run(*guests.on("h3", "sh", "-c", script), input="it's given")
    assert (done.returncode, done.stdout, done.stderr) == (5, "h3\nit's given", "rxe0\n")


@pytest.mark.parametrize("rounds", [2, pytest.param(8, marks=pytest.mark.long)])
@pytest.mark.parametrize("qos, least, most", [("priority", 0.95, 1.25), ("none", 1.5, 4)])
def test_a_shared_queue_slows_the_ring_and_priority_fixes_it(guests, qos, least, most, rounds):
    guests.check(CROSSTALK_LAB, "qos", qos)
    summary = guests.measure(BESIDE, f"plan.rounds={rounds}", "checks=[]")
    training, etl = summary["workloads"]["training"], summary["workloads"]["etl"]
    assert summary["emulated"] and (training["transport"], etl["engine"]) == ("rdma", "dpdk")
    assert training["ceiling_GBps"] == pytest.approx(0.02 / 8 * 4096 / 4178)
    assert 0.90 <= training["alone"]["ceiling_share"] <= 1.01
    assert 0.85 <= etl["alone"]["ceiling_share"] <= 1.01
    assert (training["wrong"], training["verified"]) == (0, 2 * rounds)
    for phase in ("alone", "together"):
        assert etl[phase]["bytes_sent"] == etl[phase]["bytes_received"] > 0
    assert least <= training["slowdown"]["mean"]["value"] <= most
    assert causes_in(summary).get("shared_queue") == (["h1", "h2", "h3"] if qos == "none" else None)


def test_the_wire_carries_what_nccl_and_a_real_tcp_would_send(guests):
    size = 384 * 1024
    with guests.capture() as fields:
        summary = guests.measure(
            BESIDE, f"training.size={size}", "training.credit_dscp=48", "etl.burst=128KiB",
            "plan.rounds=1", "plan.phase=1s", "plan.warmup=0", "checks=[]", flags=["--out", "wire"],
        )
    packets = roce_packets(fields)
    credits = [each for each in packets if each["length"] == CREDIT_BYTES]
    data = [each for each in packets if each["opcode"] != WRITE_ONLY]
    messages = [each for each in data if each["immediate"] is not None]

    assert {each["opcode"] for each in messages} == {WRITE_LAST_WITH_IMMEDIATE}
    assert {each["immediate"] & SIZE_BITS for each in messages} == {32 * 1024}
    assert {each["dscp"] for each in data} == {26}
    assert {(each["opcode"], each["dscp"]) for each in credits} == {(WRITE_ONLY, 48)}
    assert len(credits) >= len(messages)
    sent = Counter()
    for each in data:
        sent[each["source"]] += each["length"]
    per_rank = iterations_of(guests.folder / "wire") * size * 2 * (3 - 1) // 3
    assert sent == {f"198.18.0.{host}": per_rank for host in (1, 2, 3)}
    assert summary["workloads"]["training"]["alone"]["message_us"]["p50"] > 32 * 1024 * 8 / 20

    tcp = Counter(fields("tcp", "ip.dsfield.dscp", "tcp.checksum.status", "ip.checksum.status"))
    assert list(tcp) == [("8", "1", "1")] and tcp.total() > 1000


@pytest.mark.parametrize("protocol, on_wire", [("ll", 16 / 8), ("ll128", 2048 / 1920)])
def test_a_protocols_flags_cross_the_wire(guests, protocol, on_wire):
    size = 3 * 16 * 1920
    with guests.capture(snap_length=128) as fields:
        training = guests.measure(
            RING, RDMA, f"training.size={size}", "training.channels=1",
            f"training.protocol={protocol}",
            "plan.warmup=0", "plan.phase=200ms", flags=["--out", protocol],
        )["workloads"]["training"]
    assert (training["protocol"], training["verified"], training["wrong"]) == (protocol, 1, 0)
    sent = sum(each["length"] for each in roce_packets(fields) if each["opcode"] != WRITE_ONLY)
    assert sent == pytest.approx(iterations_of(guests.folder / protocol) * 4 * size * on_wire)


@pytest.mark.parametrize("split", [False, True])
def test_every_queue_pair_takes_a_path_of_its_own_in_each_round(guests, split):
    with guests.capture(snap_length=128) as fields:
        training = guests.measure(
            RING, RDMA, "training.size=200004", "training.channels=1", "training.queue_pairs=3",
            f"training.split_messages={json.dumps(split)}", "training.reduce=always",
            "plan.rounds=2", "plan.phase=500ms",
        )["workloads"]["training"]
    assert training["wrong"] == 0 and training["verified"] > 4
    data = [each for each in roce_packets(fields) if each["opcode"] == WRITE_FIRST]
    assert len({(each["source"], each["port"]) for each in data}) == 3 * 3 * 2
    assert (max(each["length"] for each in data) < 12_000) == split


def test_adaptive_routing_sends_the_immediate_by_itself(guests):
    with guests.capture(snap_length=128) as fields:
        summary = guests.measure(RING, RDMA, "training.adaptive_routing=true")
    assert summary["workloads"]["training"]["wrong"] == 0
    messages = [each for each in roce_packets(fields) if each["immediate"] is not None]
    assert {(each["opcode"], each["length"]) for each in messages} == {
        (WRITE_ONLY_WITH_IMMEDIATE, 0)
    }


@pytest.mark.long
def test_small_messages_wrap_the_credit_queue(guests):
    summary = guests.measure(RING, RDMA, "training.size=4", "training.reduce=always",
                             "training.hosts=h1,h2", "plan.phase=4s")
    training = summary["workloads"]["training"]
    assert training["wrong"] == 0 and training["verified"] * 4 > 256
    assert "generator_limited" in {finding["code"] for finding in summary["findings"]}


def test_two_threads_a_rank_sum_short_floats(guests):
    summary = guests.measure(RING, RDMA, "training.threads=2", "training.datatype=bfloat16",
                             "training.reduce=always")
    training = summary["workloads"]["training"]
    assert training["wrong"] == 0 and len(training["cores"]) == 3 * 2
    assert training["alone"]["bytes_sent"] == training["alone"]["bytes_received"]
    assert training["alone"]["ceiling_share"] > 0.6


def test_an_agent_drives_a_rank_on_each_of_two_nics(guests):
    guests.check(*guests.on("h1", "sh", "-ec", """
        echo 1 > /proc/sys/net/ipv4/conf/all/arp_ignore
        ip link set dpdk0 arp on; ip address add 198.18.2.1/16 dev dpdk0
        rdma link add rxe1 type rxe netdev dpdk0"""))
    try:
        entry, _ = guests.add_agent("h1", 7505)
        training = guests.measure(
            RING, RDMA, "training.hosts=h1/rxe0,h2,h1/rxe1,h3",
            flags=["--hosts", f"{entry},h2=198.19.0.2,h3=198.19.0.3"],
        )["workloads"]["training"]
    finally:
        guests.check(*guests.on("h1", "sh", "-ec", """
            rdma link delete rxe1; ip address flush dev dpdk0; ip link set dpdk0 arp off"""))
    assert (training["ranks"], training["wrong"]) == (4, 0)
    assert training["alone"]["bytes_sent"] == training["alone"]["bytes_received"] > 0


@pytest.mark.long
def test_the_verbs_loop_allocates_nothing(guests):
    hosts = ["h2=198.19.0.2"]
    command = [RING, RDMA, "training.size=32KiB", "plan.phase=8s"]
    assert guests.allocations_under_load("h1", [], hosts, *command) == 0


def test_roce_over_ipv6(guests):
    with guests.capture(snap_length=128) as fields:
        summary = guests.measure(RING, RDMA, "host.all.address_family=ipv6")
    training = summary["workloads"]["training"]
    assert training["wrong"] == 0
    assert training["ceiling_GBps"] == pytest.approx(0.02 / 8 * 4096 / 4198)
    assert set(fields("udp.dstport == 4791", "ipv6.tclass.dscp")) == {("26",)}


def refusal(guests, *settings, flags=(), within=15):
    before, began = guests.bytes_through_switch(), time.monotonic()
    done = guests.run(*guests.scenario(RING, RDMA, *settings, flags=flags))
    assert done.returncode == 2 and time.monotonic() - began < within, done.stderr
    assert guests.bytes_through_switch() - before < 20 * GREETING_BYTES
    return done.stderr


def test_too_low_a_memlock_limit_is_refused_with_its_remedy(guests):
    confined = ["prlimit", "--memlock=1048576", "setpriv", "--bounding-set=-ipc_lock"]
    entry, _ = guests.add_agent("h2", 7501, under=confined)
    message = refusal(guests, flags=["--hosts", f"h1=198.19.0.1,{entry}"])
    assert "h2: rxe0: cannot pin 4 MiB" in message
    assert "limit is 1 MiB" in message and "ulimit -l unlimited" in message


@pytest.mark.long
def test_a_switch_port_with_a_small_mtu_is_refused(guests):
    guests.check("ip", "link", "set", "dev", "h3", "mtu", "1500")
    try:
        message = refusal(guests, within=35)  # A silent peer has 20 s.
    finally:
        guests.check("ip", "link", "set", "dev", "h3", "mtu", "4200")
    assert "h3 did not acknowledge an RDMA write of 4096 bytes" in message


@pytest.mark.long
def test_a_killed_agent_ends_an_rdma_run_and_the_others_take_the_next(guests):
    entry, process_id = guests.add_agent("h3", 7502)
    others = "h1=198.19.0.1,h2=198.19.0.2"
    process = guests.start(*guests.scenario(RING, RDMA, "plan.rounds=50", "plan.phase=2s",
                                            flags=["--hosts", f"{others},{entry}"]))
    read_until(process.stderr, "[1/50]")
    time.sleep(1)
    guests.check(*guests.on("h3", "sh", "-c", f"kill -KILL {process_id}"))
    output, errors = process.communicate(timeout=15)

    assert process.returncode == 3 and "error: h3: the agent was lost" in errors
    assert json.loads(output)["workloads"]["training"]["alone"]["count"] > 0
    wait_until(guests.is_quiet, seconds=10)
    assert guests.measure(RING, RDMA, flags=["--hosts", others])["complete"]


@pytest.mark.long
def test_the_tests_for_a_users_hardware_pass_on_two_guests(guests):
    flags = f"--hosts h1=198.19.0.1,h2=198.19.0.2 --key-file {guests.key_file}"
    done = guests.run("env", f"HARDWARE_FLAGS={flags}", sys.executable, "-m", "pytest",
                      ROOT / "tests/hardware/on_two_hosts.py")
    assert done.returncode == 0 and "6 passed" in done.stdout, done.stdout
