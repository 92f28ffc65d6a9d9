"""The examples of paths and rails, on Soft-RoCE: four guests with two ports each.

Times are medians: with so few samples, one stall of the machine would move a mean.
"""

import sqlite3
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from statistics import mean

import pytest
from harness import EXAMPLES, Lab, causes_in, total_of

# Eight ranks in four guests need all of the CPU, so no background work may run beside them.
pytestmark = [pytest.mark.alone, pytest.mark.long]

BALANCE = EXAMPLES / "fabric/balance.toml"
BRIEFLY = ("plan.rounds=1", "plan.warmup=0s", "plan.phase=1s")
NARROW = ("--leaves", 4, "--spines", 3, "--uplink", "2.5M")
# Each link of the ring carries 1.5 times its size, two leave each leaf, and a packet has 82 bytes
# of headers for 4096 of payload.
IDEAL_US = 2 * 1.5 * 384 * 1024 * 8 / (3 * 2.5 * 4096 / 4178)


@pytest.fixture(scope="module")
def fabric(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("fabric"), "--accel", "tcg", "--hosts", "4", "--rails", "2",
             "--spines", "2", "--link", "5M") as lab:
        yield lab


def balanced(lab, balance, *settings, flags=()):
    summary = lab.measure(BALANCE, f"training.balance={balance}", "checks=[]", "plan.deadline=30s",
                          *settings, flags=flags)
    assert summary["workloads"]["training"]["wrong"] == 0
    return summary


def roce_bytes_on_spines(lab, example, *settings):
    with ExitStack() as stack:
        captures = [stack.enter_context(lab.capture(128, spine)) for spine in ("spine1", "spine2")]
        summary = lab.measure(EXAMPLES / "fabric" / example, *settings)
    rows = [row for fields in captures for row in fields("udp.dstport == 4791", "ip.len")]
    return sum(int(length) for length, in rows), summary["workloads"]["training"]


def test_flows_take_the_spines_that_paths_predicted_and_collide(fabric, browser):
    fabric.rewire(*NARROW)
    (traced,) = fabric.paths(BALANCE, "--set", "plan.rounds=1")["workloads"]["training"]["rounds"]
    with ExitStack() as stack:
        captures = {number: stack.enter_context(fabric.capture(128, f"spine{number}"))
                    for number in (1, 2, 3)}
        summary = balanced(fabric, "ecmp", *BRIEFLY, flags=["--out", "ecmp"])
    write_middle = 7
    seen = {
        (f"h{source[-1]}", f"h{destination[-1]}", int(port), f"198.18.200.{number}")
        for number, fields in captures.items() for source, destination, port in
        fields(f"infiniband.bth.opcode == {write_middle}", "ip.src", "ip.dst", "udp.srcport")
    }
    assert seen == {(flow["from"], flow["to"], flow["port"], flow["spine"])
                    for flow in traced["flows"]}
    stored = sqlite3.connect(fabric.folder / "ecmp/run.db").execute("SELECT udp_port FROM flows")
    assert sorted(port for port, in stored) == sorted(port for _, _, port, _ in seen)

    # Four flows on three uplinks must collide.
    training = summary["workloads"]["training"]
    ratio = training["uplinks"]["busiest_ratio"]["max"]
    assert ratio == traced["busiest_ratio"] >= 1.5
    assert training["alone"]["time_us"]["mean"] > 0.85 * ratio * IDEAL_US
    assert list(causes_in(summary)) == ["ecmp_collision"]
    assert "fabric" in browser.open(fabric.folder / "ecmp/report.html")
    assert len(browser.all("line.link")) == 4 + 2 * 3


def test_ethereal_nears_the_ideal_with_fewer_queue_pairs_than_spray(fabric):
    seeds = range(1, 6)
    fabric.rewire(*NARROW)
    runs = {
        balance: [balanced(fabric, balance, f"seed={seed}", "plan.rounds=1", f"plan.phase={phase}")
                  ["workloads"]["training"] for seed in seeds]
        for balance, phase in (("ecmp", "1s"), ("spray", "1s"), ("ethereal", "4s"))
    }
    times = {balance: [run["alone"]["time_us"]["p50"] for run in own]
             for balance, own in runs.items()}
    for balance, own in runs.items():
        print(balance, own[0]["queue_pairs"], [round(us / IDEAL_US, 2) for us in times[balance]],
              [round(run["uplinks"]["busiest_ratio"]["max"], 2) for run in own])
    assert mean(times["ethereal"]) < 1.1 * IDEAL_US < mean(times["ecmp"])
    for run in runs["ethereal"]:
        assert run["uplinks"]["ideal_us"] == pytest.approx(IDEAL_US)
        assert run["uplinks"]["steering_held"] is True
        assert run["queue_pairs"] == 4 * 6 < runs["spray"][0]["queue_pairs"]


def test_ethereal_plans_around_an_uplink_that_is_down(fabric):
    fabric.rewire(*NARROW, faults=["down:leaf1/spine2"])
    training = balanced(fabric, "ethereal", "plan.rounds=1")["workloads"]["training"]
    assert training["queue_pairs"] == 4 * 2
    assert training["alone"]["time_us"]["mean"] < 1.1 * 1.5 * IDEAL_US


def test_counters_show_that_ports_are_not_pinned_as_the_scenario_says(fabric):
    fabric.rewire(*NARROW)
    summary = balanced(fabric, "spray", *BRIEFLY, "topology.spines={a.ports='49152-65535'}")
    assert summary["workloads"]["training"]["uplinks"]["steering_held"] is False
    assert "steering_failed" in causes_in(summary)


def test_only_random_placement_puts_roce_on_the_spines(fabric):
    fabric.rewire()
    on_spines, training = roce_bytes_on_spines(fabric, "placement.toml")
    assert (on_spines, training["ranks"], training["wrong"]) == (0, 8, 0)
    on_spines, training = roce_bytes_on_spines(
        fabric, "placement.toml", "training.placement=random", "checks=[]"
    )
    assert on_spines > training["uplinks"]["bytes"] > 0 == training["wrong"]


def test_a_rail_keeps_its_time_while_the_other_has_etl_or_is_down(fabric):
    fabric.rewire()
    summary = fabric.measure(EXAMPLES / "fabric/etl-on-one-rail.toml", "plan.rounds=3",
                             "checks=[]")
    spared, loaded = summary["workloads"]["training"]["rails"]
    assert spared["slowdown"]["p50"]["value"] < 1.1 < 1.5 < loaded["slowdown"]["p50"]["value"]

    fabric.rewire(faults=["down:leaf2"])
    summary = fabric.measure(EXAMPLES / "fabric/rail-down.toml", status=4)
    assert causes_in(summary) == {"rail_down": [f"h{number}/eth1" for number in (1, 2, 3, 4)]}
    left = summary["workloads"]["training"]["rails"][0]["alone"]["time_us"]["p50"]
    assert left < 1.1 * spared["alone"]["time_us"]["p50"]


def test_all_to_all_crosses_a_rail_only_fabric_through_the_hosts(fabric):
    fabric.rewire("--rail-only")
    experts = fabric.measure(EXAMPLES / "fabric/rail-only.toml")["workloads"]["experts"]
    assert (experts["ranks"], experts["wrong"], experts["verified"]) == (8, 0, 1)


def test_a_job_puts_the_predicted_bytes_on_each_nic(fabric):
    fabric.rewire("--leaves", 2, "--spines", 2)
    with ExitStack() as stack:
        captures = [stack.enter_context(fabric.capture(128, leaf)) for leaf in ("leaf1", "leaf2")]
        job = fabric.measure(Path(__file__).parent / "job.toml",
                             flags=["--out", "job"])["workloads"]["training"]
    # Each micro-batch crosses one boundary, and half of its four all-to-alls leaves the host. Three
    # quarters of the gradients and parameters leave each host, through its two NICs.
    activations, shared_parameters = 8192, 65536
    per_step = 2 * (activations + 4 * 2 * activations / 2) + 6 * shared_parameters * 3 / 4 / 2
    assert (job["bytes_per_nic"], job["wrong"], job["verified"]) == (per_step, 0, 1)
    # Greetings and credits have no immediate data, and are single packets.
    writes = {row for fields in captures for row in fields(
        "infiniband.bth.opcode in {6, 11}", "ip.src", "ip.dst", "infiniband.bth.destqp",
        "infiniband.bth.psn",
        "infiniband.reth.dmalen")}
    sent = Counter()
    for source, *_, length in writes:
        sent[source] += int(length)
    steps = total_of(fabric.folder / "job", "started") / 8
    assert list(sent.values()) == pytest.approx(8 * [steps * per_step], rel=0.02)
    alone = job["alone"]
    assert sum(alone["exposed"].values()) == pytest.approx(alone["exposed_us"], rel=0.25)
    assert alone["exposed"]["tensor_us"] == 0 < alone["exposed"]["expert_us"]
