"""Faults during a run, and how the run ends."""

import json
import random
import re
import signal
import time
from pathlib import Path

import pytest
from harness import CROSSTALK, read_until, run, summary_of, wait_until

HERE = Path(__file__).parent
BOTH = HERE / "both.toml"
SHORT = ("plan.rounds=1", "plan.phase=100ms")


def start_long_run(lab):
    """Starts a run, and returns while its second phase is under load."""
    process = lab.start(*lab.scenario(BOTH, "plan.rounds=20", "plan.phase=1s",
                                      flags=["--out", "kept"]))
    read_until(process.stderr, "[1/60]")
    time.sleep(0.6)
    return process


def ends_broken(lab, process, seconds=15):
    """Checks how a broken run must end, and returns its error output."""
    output, errors = process.communicate(timeout=seconds)
    summary = json.loads(output)
    assert process.returncode == 3 and not summary["complete"] and summary["phases_finished"] >= 1
    assert json.loads(Path("kept/summary.json").read_text()) == summary
    wait_until(lab.is_quiet, seconds=10)
    return [line for line in errors.splitlines() if "error" in line]


def test_a_busy_agent_refuses_and_its_run_goes_on(light):
    first = light.start(*light.scenario(BOTH, "plan.rounds=1", flags=["--out", "kept"]))
    read_until(first.stderr, "Load:")
    second = light.run(*light.scenario(BOTH))
    # Each agent gives the run's age by its own clock, so the hosts may be on several lines.
    busy = re.findall(r"(h\d)(?=[h\d, ]*: the agent is busy)", second.stderr)
    assert second.returncode == 2 and sorted(busy) == ["h1", "h2", "h3"]
    assert json.loads(first.communicate(timeout=60)[0])["complete"]


@pytest.mark.parametrize("fault", ["killed", "frozen", "worker killed", "told to exit"])
def test_a_lost_agent_ends_the_run_and_the_others_take_the_next(light, fault):
    process = start_long_run(light)
    agent = light.agent_of("h2")
    victim = agent.children()[0] if fault == "worker killed" else agent
    endings = {"frozen": signal.SIGSTOP, "told to exit": signal.SIGTERM}
    victim.send_signal(endings.get(fault, signal.SIGKILL))
    assert [line.split(": ")[1] for line in ends_broken(light, process)] == ["h2"]
    survivors = light.hosts if fault == "worker killed" else "h1=198.19.0.1,h3=198.19.0.3"
    light.wait_for_idle_agents(["h1", "h3"])
    assert light.measure(BOTH, *SHORT, flags=["--hosts", survivors])["complete"]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_lost_controller_stops_all_load(light, ending):
    process = light.start(*light.scenario(BOTH, "plan.phase=60s", flags=["--out", "kept"]))
    wait_until(lambda: light.bytes_through_switch() > 3_000_000)
    process.inner.send_signal(ending)
    wait_until(light.is_quiet, seconds=10)

    light.wait_for_idle_agents()
    assert light.measure(BOTH, *SHORT)["complete"]
    report = run(CROSSTALK, "report", "kept")
    assert report.returncode == 3 and "INCOMPLETE" in report.stdout
    process.kill()


def test_an_interrupt_keeps_the_finished_phases(light):
    process = start_long_run(light)
    process.inner.send_signal(signal.SIGINT)
    summary = json.loads(process.communicate(timeout=15)[0])
    assert process.returncode == 130
    assert not summary["complete"] and summary["phases_finished"] >= 1
    wait_until(light.is_quiet, seconds=5)


def test_a_link_that_goes_down_and_up_again_ends_the_run(light):
    process = start_long_run(light)
    light.check(*light.on("h2", "sh", "-c", "ip link set eth0 down; ip link set eth0 up"))
    (error,) = ends_broken(light, process)
    assert error.startswith("error: h2: the link of eth0 went down")
    light.wait_for_idle_agents()
    assert light.measure(BOTH, *SHORT)["complete"]


def test_a_link_that_goes_down_while_connections_are_made_is_named(light):
    process = start_long_run(light)
    light.drop("h2", "ip saddr 198.18.0.2 tcp flags & (syn | ack) == syn")
    wait_until(lambda: light.check(*light.on("h2", "ss", "-Htn", "state", "syn-sent")))
    light.check(*light.on("h2", "sh", "-c", "ip link set eth0 down; ip link set eth0 up"))
    (error,) = ends_broken(light, process)
    assert error.startswith("error: h2: the link of eth0 went down")


def test_a_host_cut_off_from_the_controller_stops_by_itself(light):
    process = start_long_run(light)
    for hook, match in (("input", "saddr"), ("output", "daddr")):
        light.check("nft", f"table ip cut {{ chain {hook} {{ type filter hook {hook} priority 0;"
                    f" ip {match} 198.19.0.2 drop; }}; }}")
    (error,) = ends_broken(light, process, seconds=20)
    assert error.startswith("error: h2: the agent was lost (silent")
    light.wait_for_idle_agents()
    light.check("nft", "delete table ip cut")
    assert light.measure(BOTH, *SHORT)["complete"]


def test_a_full_disk_ends_the_run_and_keeps_its_finished_phases(light):
    light.check("sh", "-c", "mkdir small; mount -t tmpfs -o size=2M small small")
    process = light.start(*light.scenario(BOTH, "plan.rounds=200", "plan.phase=100ms",
                                          flags=["--out", "small/run"]))
    read_until(process.stderr, "[2/600]")
    # Twice, since a journal that comes and goes frees its room.
    light.run("sh", "-c", "for _ in 1 2; do cat /dev/zero >>small/filler; sleep 0.1; done")
    errors = process.communicate(timeout=30)[1]
    assert process.returncode == 3 and "small/run/run.db" in errors and "free space" in errors
    wait_until(light.is_quiet, seconds=5)
    kept = summary_of(light.run(CROSSTALK, "report", "small/run", "--json"), status=3)
    assert kept["phases_finished"] >= 1

    done = light.run(*light.scenario(BOTH, flags=["--out", "small/next"]))
    assert done.returncode == 2 and "free space" in done.stderr


@pytest.mark.parametrize("kills", [4, pytest.param(50, marks=pytest.mark.long)])
def test_a_controller_killed_at_any_moment_leaves_a_run_that_reports(light, kills):
    moments = random.Random(1)
    for number in range(kills):
        folder = Path(f"run-{number}")
        process = light.start(*light.scenario(BOTH, "plan.rounds=1000", "plan.warmup=0s",
                                              "plan.phase=10ms", flags=["--out", folder]))
        deadline = time.monotonic() + 30
        while not (folder / "run.db").exists():
            assert time.monotonic() < deadline and process.poll() is None
        time.sleep(moments.uniform(0, 2) if number % 4 else 0)
        process.inner.kill()
        told = process.communicate(timeout=10)[1].count("] round ")
        summary = summary_of(run(CROSSTALK, "report", folder, "--json"), status=3)
        assert summary["phases_finished"] in (told, told - 1)
        light.wait_for_idle_agents()
