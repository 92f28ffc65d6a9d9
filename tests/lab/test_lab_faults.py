"""The routed lab's faults, measured with plain UDP sockets."""

import json
import statistics
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from harness import CROSSTALK_LAB, PIPES, Lab, read_until, run, wait_until

DATAGRAMS = [sys.executable, Path(__file__).with_name("datagrams.py")]
LINK_RATE = 20e6
# A datagram's payload, its UDP, IP and Ethernet headers, and the preamble, FCS and gap.
WIRE_BITS = 8 * (1000 + 8 + 20 + 14 + 24)

# Prints the address that answers a datagram with a hop limit of 2, or nothing.
SECOND_HOP = """
import select, socket, sys
six = ":" in sys.argv[1]
udp = socket.socket(socket.AF_INET6 if six else socket.AF_INET, socket.SOCK_DGRAM)
level, hop_limit, receive_errors = (41, 16, 25) if six else (0, 2, 11)
udp.setsockopt(level, hop_limit, 2)
udp.setsockopt(level, receive_errors, 1)
udp.sendto(b"probe", (sys.argv[1], 9000))
if select.select([udp], [], [], float(sys.argv[2]))[0]:
    error = udp.recvmsg(64, 256, socket.MSG_ERRQUEUE)[1][0][2]
    print(socket.inet_ntop(udp.family, error[24:40] if six else error[20:24]), end="")
"""


@pytest.fixture(scope="module")
def routed(tmp_path_factory):
    """h1 is on leaf1 and h2 on leaf2, so all their traffic crosses spine1."""
    with Lab(tmp_path_factory.mktemp("routed"), "--light", "--hosts", "2", "--leaves", "2",
             "--spines", "1", "--link", "20M", "--fault", "loss:leaf1/spine1:100%") as lab:
        yield lab


def arrivals(lab, sender, receiver, count):
    """Sends datagrams between two hosts. Returns the number and time of each that arrived."""
    process = subprocess.Popen(lab.within(*lab.on(f"h{receiver}", *DATAGRAMS, "receive")),
                               stdin=subprocess.PIPE, **PIPES)
    read_until(process.stdout, "ready")
    lab.check(*lab.on(f"h{sender}", *DATAGRAMS, "send", f"198.18.0.{receiver}", count))
    return json.loads(process.communicate(timeout=30)[0])


def share_of_link_rate(lab, sender, receiver):
    times = [time for _, time in arrivals(lab, sender, receiver, 60)]
    gap = statistics.median(later - earlier for earlier, later in pairwise(times))
    return WIRE_BITS / gap / LINK_RATE


@pytest.mark.parametrize("fault, slow_from_h1, slow_from_h2", [
    ("slow-link:leaf1/spine1:10%", True, True),
    ("slow-link:leaf1/spine1:10%:up", True, False),
    ("slow-link:h1/eth0:10%:down", False, True),
])
def test_a_slow_link_is_slow_in_its_direction_and_reports_its_nominal_speed(
    routed, fault, slow_from_h1, slow_from_h2
):
    routed.check(CROSSTALK_LAB, "fault", fault)
    for hosts, is_slow in [((1, 2), slow_from_h1), ((2, 1), slow_from_h2)]:
        share = share_of_link_rate(routed, *hosts)
        assert 0.07 < share < 0.14 if is_slow else share > 0.3
    metrics = routed.check(sys.executable, "-c", "import sys, urllib.request as web;"
                           "print(web.build_opener(web.ProxyHandler({}))"
                           ".open(sys.argv[1]).read().decode())", routed.switches)
    assert {float(line.split()[-1]) for line in metrics.splitlines()
            if line.startswith("switch_speed_bps")} == {LINK_RATE}


@pytest.mark.parametrize("fault", [
    "loss:leaf2/spine1:10%:down", "loss:h1:10%:up", "loss:h2:10%:down",
])
def test_loss_takes_single_frames_in_its_direction_without_telling_the_sender(routed, fault):
    routed.check(CROSSTALK_LAB, "fault", fault)
    # The link also loses ARP packets, and Linux waits a second before it asks again.
    wait_until(lambda: arrivals(routed, 2, 1, 10) and arrivals(routed, 1, 2, 10))
    assert len(arrivals(routed, 2, 1, 100)) == 100
    lost = set(range(1000)) - {number for number, _ in arrivals(routed, 1, 2, 1000)}
    assert 50 < len(lost) < 170
    # If whole GSO packets were dropped, nine in ten losses would follow another.
    assert sum(number - 1 in lost for number in lost) < len(lost) / 2


@pytest.mark.parametrize("target, spine", [
    ("198.18.0.2", "198.18.200.1"), ("fd00:198:18::2", "fd00:198:18::200:1"),
])
def test_a_silent_spine_forwards_but_does_not_answer(routed, target, spine):
    probe = routed.on("h1", sys.executable, "-c", SECOND_HOP, target)
    routed.check(CROSSTALK_LAB, "fault", "silent:leaf1")
    assert routed.check(*probe, 10) == spine
    routed.check(CROSSTALK_LAB, "fault", "silent:spine1")
    assert len(arrivals(routed, 1, 2, 10)) == 10
    assert routed.check(*probe, 0.3) == ""


def test_a_large_routed_lab_needs_no_arp_between_hosts(tmp_path):
    with Lab(tmp_path, "--light", "--hosts", "17", "--leaves", "2") as lab:
        assert [len(arrivals(lab, 1, receiver, 10)) for receiver in (2, 17)] == [10, 10]
        assert lab.check("ip", "-4", "-netns", "h1", "neighbour", "show", "dev", "eth0",
                         "nud", "reachable") == ""


@pytest.mark.parametrize("flags, fault, message", [
    ("--leaves 2", "loss:leaf3/spine1:1%", "no switch 'leaf3'; this lab has leaf1 to leaf2"),
    ("--leaves 2", "slow-link:leaf1/spine3:10%", "no switch 'spine3'"),
    ("--leaves 2", "loss:spine1/leaf1:1%", "as LEAF/SPINE"),
    ("--leaves 2", "loss:leaf1:1%", "as LEAF/SPINE"),
    ("--leaves 2", "loss:h1/eth1:1%", "h1 has eth0"),
    ("--leaves 2", "loss:h1:1%:left", "which is :up"),
    ("--leaves 2", "silent:h1", "no switch 'h1'"),
    ("--leaves 2", "slow-link:h1:0.001%", "give a larger share"),
    ("--leaves 2 --link none", "slow-link:leaf1/spine1:10%", "give --link a rate"),
    ("--leaves 4 --rails 2 --rail-only", "loss:leaf1/spine3:1%", "on another rail"),
    ("", "loss:leaf1/spine1:1%", "with --leaves"),
    ("", "loss:h1:1%:up", "with --leaves"),
    ("", "silent:spine1", "with --leaves"),
])
def test_a_bad_fault_is_named_with_its_remedy(flags, fault, message):
    done = run(CROSSTALK_LAB, "--light", *flags.split(), "--fault", fault, "--", "true")
    assert done.returncode == 125
    assert fault in done.stderr and message in done.stderr
