"""The examples of jobs and remedies, on Soft-RoCE."""

import pytest
from harness import CROSSTALK, CROSSTALK_LAB, EXAMPLES, Lab, sweep_rows

pytestmark = pytest.mark.guests

# nccl-tests' factors, for three ranks.
BUS_FACTORS = dict(ring=4 / 3, tree=4 / 3, gather=2 / 3, scatter=2 / 3, experts=2 / 3, weights=1,
                   stages=1)


@pytest.fixture
def prioritised(guests):
    """The shared guests, with priority queues."""
    guests.check(CROSSTALK_LAB, "qos", "priority")
    yield guests
    guests.check(CROSSTALK_LAB, "qos", "none")


@pytest.fixture(scope="module")
def two_rails(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("workloads"), "--accel", "tcg", "--qos", "priority",
             "--rails", "2", "--vrf") as lab:
        yield lab


def test_every_collective_runs_on_verbs(prioritised):
    jobs = prioritised.measure(EXAMPLES / "collectives.toml")["workloads"]
    assert jobs.keys() == BUS_FACTORS.keys()
    for name, job in jobs.items():
        alone = job["alone"]
        assert (job["transport"], job["wrong"], job["verified"]) == ("rdma", 0, 2)
        assert alone["busbw_GBps"] / alone["algbw_GBps"] == pytest.approx(BUS_FACTORS[name])
        assert 0.4 < alone["ceiling_share"] < 1.1, name


def test_bursts_cost_a_step_only_when_they_meet_its_exchange(prioritised):
    def training(aim):
        summary = prioritised.measure(EXAMPLES / "training-step.toml", "plan.rounds=1",
                                      "plan.phase=3s", "training.compute=1s", "etl.burst=1MiB",
                                      f"etl.aim={aim}")
        return summary["workloads"]["training"]

    met, missed = training("collective"), training("compute")
    assert met["ideal_step_us"] == pytest.approx(1e6 + 256 * 1024 * 4 / 3 * 8 / 20 * 4178 / 4096)
    assert met["alone"]["exposed_us"] == pytest.approx(met["alone"]["time_us"]["mean"] - 1e6)
    assert met["mfu_lost"]["value"] == pytest.approx(1 - 1 / met["slowdown"]["mean"]["value"])
    # A burst holds the link for 430 ms. A busy CPU can add about 150 ms to either run.
    assert met["together"]["exposed_us"] > missed["together"]["exposed_us"] + 200e3


def test_a_checkpoint_over_rdma_is_measured_once_and_scaled_by_its_period(prioritised):
    workloads = prioritised.measure(EXAMPLES / "checkpoint.toml", "plan.rounds=1")["workloads"]
    training, checkpoint = workloads["training"], workloads["checkpoint"]
    assert (checkpoint["engine"], checkpoint["alone"]["count"]) == ("rdma", 2)
    assert checkpoint["together"]["bytes_received"] == 2 << 20
    # The 2 MiB hold the receiver's link for 0.85 s.
    assert 0.8e6 < checkpoint["alone"]["time_us"]["max"] < 1.5e6
    assert 0.3e6 < training["lost_per_burst_us"] < 1.3e6
    assert training["slowdown"]["mean"]["value"] == pytest.approx(
        1 + training["lost_per_burst_us"] / 600e6, abs=1e-5)


@pytest.mark.long
def test_every_remedy_but_a_vrf_lowers_the_slowdown(two_rails):
    def delay_with(remedy):
        summary = two_rails.measure(EXAMPLES / f"remedies/{remedy}.toml", "plan.rounds=3")
        return summary["workloads"]["training"]["slowdown"]["mean"]["value"] - 1

    untreated = delay_with("none")
    assert untreated > 0.25 and delay_with("vrf") > 0.25
    for remedy in ("dscp", "rate", "staging", "own-link"):
        assert delay_with(remedy) < 0.8 * untreated, remedy


@pytest.mark.parametrize("fixture, device, subnet, flags, sizes", [
    ("prioritised", "rxe0", 0, ["-b", "64K", "-e", "128K", "--collective", "all_gather"], 2),
    pytest.param("two_rails", "rxe1", 11, ["-b", 8, "-e", "4M"], 20, marks=pytest.mark.long),
])
def test_a_sweep_runs_on_verbs_in_the_class_that_nccl_was_given(request, fixture, device, subnet,
                                                                flags, sizes):
    lab = request.getfixturevalue(fixture)
    with lab.capture(snap_length=128) as fields:
        table = lab.check("env", "NCCL_IB_TC=106", f"NCCL_IB_HCA={device}", CROSSTALK, "sweep",
                          "-f", 2, "-n", 2, *flags)
    assert [len(row) for row in sweep_rows(table)] == [13] * sizes
    assert "# Out of bounds values : 0 OK" in table
    assert set(fields("infiniband", "ip.src", "ip.dsfield.dscp")) == {
        (f"198.18.{subnet}.{host}", "26") for host in (1, 2, 3)
    }


@pytest.mark.long
def test_a_sweep_loads_each_named_nic_and_keeps_its_rails_if_a_device_is_renamed(two_rails):
    def subnets_joined(*variables):
        with two_rails.capture(snap_length=128) as fields:
            two_rails.check("env", *variables, CROSSTALK, "sweep", "-b", "64K", "-e", "64K",
                            "-n", 2, "--algorithm", "ring")
        rows = fields("infiniband && ip.len > 1000", "ip.src", "ip.dst")
        return {tuple(address.split(".")[2] for address in row) for row in rows}

    def rename(old, new):
        two_rails.check(*two_rails.on("h2", "rdma", "dev", "set", old, "name", new))

    each_rail = {("0", "0"), ("11", "11")}
    assert subnets_joined("NCCL_IB_HCA==rxe0:1,rxe1:1") == each_rail
    rename("rxe0", "rxe8")
    try:
        assert subnets_joined() == each_rail
    finally:
        rename("rxe8", "rxe0")
