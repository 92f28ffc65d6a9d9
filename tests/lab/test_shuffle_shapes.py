"""Captures show the shuffle that was asked for."""

from collections import Counter, defaultdict

import pytest
from harness import EXAMPLES, Lab

SPARK = EXAMPLES / "spark.toml"
GREETING_BYTES = 24
ENGINES = pytest.mark.parametrize(
    "engine", ["dpdk", pytest.param("kernel", marks=pytest.mark.long)]
)


def payload_in(lab, path, *settings):
    """When each byte first crossed the switch: time, source, destination, connection, length."""
    with lab.capture(snap_length=128) as fields:
        lab.measure(path, "plan.check_paths=false", *settings)
    reached = defaultdict(lambda: GREETING_BYTES + 1)
    segments = []
    for time, source, destination, stream, end in fields(
        "tcp.len > 0", "frame.time_relative", "ip.src", "ip.dst", "tcp.stream", "tcp.nxtseq"
    ):
        if (fresh := int(end) - reached[stream, source]) > 0:
            reached[stream, source] = int(end)
            segments.append((float(time), source[-1], destination[-1], stream, fresh))
    return segments


@ENGINES
@pytest.mark.alone
def test_a_peak_sends_four_times_the_steady_rate(light, engine):
    segments = payload_in(light, EXAMPLES / "heartbeat.toml", f"etl.engine={engine}")
    start = segments[0][0]

    def rate_between(begin, end):
        """Returns each sender's mean rate in that part of both stages."""
        total = sum(length for time, *_, length in segments
                    if time - start < 5 and begin <= (time - start) % 2.5 < end)
        return 8 * total / (end - begin) / 2 / 3

    steady, peak = rate_between(0.7, 2.4), rate_between(0, 0.5)
    assert steady == pytest.approx(10e6, rel=0.1)
    assert peak / steady == pytest.approx(4, rel=0.1)


@ENGINES
def test_one_reducer_gets_three_times_what_another_does(light, engine):
    sent = defaultdict(Counter)
    for _, source, destination, _, length in payload_in(light, SPARK, f"etl.engine={engine}"):
        sent[source][destination] += length
    ratios = sorted(max(each.values()) / min(each.values()) for each in sent.values())
    assert ratios == pytest.approx([1, 3, 3], rel=0.1)


@ENGINES
def test_a_reducer_asks_for_no_more_than_its_bytes_in_flight(light, engine):
    limit, block, burst = 500 * 1024, 100 * 1024, 4 * 1024 * 1024
    segments = payload_in(
        light, SPARK, f"etl.engine={engine}", "etl.from=h1,h2", "etl.to=h3", "etl.skew=1",
        "etl.arrivals=periodic", f"etl.burst={burst}", "etl.every=1s", "plan.phase=1s",
        "plan.warmup=0s",
    )
    asked = arrived = most = 0
    for _, source, _, _, length in segments:
        if source == "3":
            asked += length * block  # Each of its bytes asks for a block.
        else:
            arrived += length
        if arrived < burst:
            most = max(most, asked - arrived)
    assert 0.9 * limit <= most <= limit


@pytest.mark.long
@pytest.mark.alone
def test_one_seed_gives_one_schedule(light):
    burst = 16 * 1024

    def schedule(seed):
        """When h1's first bursts began."""
        segments = payload_in(
            light, SPARK, f"seed={seed}", "etl.skew=1", "etl.mode=push", f"etl.burst={burst}",
            "etl.every=150ms", "etl.in_flight=1", "etl.stragglers=30%", "etl.from=h1",
        )
        times, sent = [], 0
        for time, source, _, _, length in segments:
            if source == "1":
                times += [time] if sent % burst == 0 else []
                sent += length
        return [time - times[0] for time in times[:8]]

    first, again, other = schedule(1), schedule(1), schedule(2)
    assert len(first) == 8
    assert again == pytest.approx(first, abs=0.05)
    assert other != pytest.approx(first, abs=0.05)


@pytest.mark.long
@pytest.mark.alone
def test_trainers_starve_when_they_would_read_more_than_the_link_carries(tmp_path):
    example = (EXAMPLES / "ingest.toml", "training.transport=tcp")
    with Lab(tmp_path, "--light", "--link", "20M", "--qos", "priority") as lab:
        fed = lab.measure(*example)["workloads"]["ingest"]
        starved = lab.measure(*example, "ingest.samples=500", status=1)["workloads"]["ingest"]
    assert fed["alone"]["goodput_Gbps"] == pytest.approx(2 * 100 * 5000 * 8 / 1e9, rel=0.15)
    assert 0.35 < starved["alone"]["starved_share"] < 0.7
