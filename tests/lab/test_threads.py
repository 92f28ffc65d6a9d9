"""threads = "auto", with agents that have two cores each."""

import os
from pathlib import Path

import pytest
from harness import Lab

SHUFFLE = Path(__file__).with_name("shuffle.toml")
CPUS = [str(cpu) for cpu in sorted(os.sched_getaffinity(0))[:2]]


def test_threads_follow_the_link_as_far_as_the_cores_allow(light: Lab) -> None:
    agents = [light.add_agent(host, 7500, "--nic", "eth0", "--cores", ",".join(CPUS))[0]
              for host in ("h1", "h2")]

    def choice(link_rate: str) -> tuple[int, str, int]:
        etl = light.measure(SHUFFLE, "etl.engine=kernel", "plan.phase=200ms",
                            f"host.all.link_rate={link_rate}",
                            flags=["--hosts", ",".join(agents)])["workloads"]["etl"]
        assert etl["alone"]["bytes_sent"] == etl["alone"]["bytes_received"] > 0
        return etl["threads"], etl["threads_reason"], len(etl["cores"])

    assert choice("100M") == (1, "link_rate", 2)
    assert choice("400G") == (2, "free_cores", 4)
    # One thread should be enough here, and a trial on the lab's slow link leaves it idle.
    assert choice("25G") == (1, "link_rate", 2)


@pytest.mark.long
@pytest.mark.alone
def test_a_trial_adds_a_thread_to_a_shuffle_that_its_core_limits(light: Lab) -> None:
    """memif reports no speed, and only the cores limit it."""
    entries = []
    for number, (role, cores) in enumerate((("client", CPUS), ("server", CPUS[::-1])), 1):
        entry, _ = light.add_agent("h1", 7510 + number, "--cores", ",".join(cores), "--dpdk-port",
                                   f"net_memif0,socket=/trial,role={role}",
                                   "--dpdk-address", f"192.0.2.{number}/24")
        entries.append(f"m{number}={entry.split('=')[1]}")
    etl = light.measure(SHUFFLE, "etl.burst=256MiB",
                        flags=["--hosts", ",".join(entries)])["workloads"]["etl"]
    assert (etl["threads"], etl["threads_reason"]) == (2, "trial")
    assert etl["alone"]["bytes_sent"] == etl["alone"]["bytes_received"] > 0
