"""Agents that the controller starts, through ssh, a jump host, Slurm and kubectl."""

import re
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from cluster import Cluster
from harness import (BUILD, CROSSTALK, Lab, causes_in, is_alive, read_until, refusal, summary_of,
                     sweep_rows, wait_until)

RING = Path(__file__).parent / "ring.toml"
ON_ETH0 = "--nic eth0 --link-rate 100M"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("cluster"), "--light", "--link", "100M") as lab:
        cluster = Cluster(lab)
        cluster.start_sshd()
        cluster.start_slurm()
        standing = [lab.agent_of(host) for host in cluster.addresses]
        for agent in standing:
            agent.terminate()
        wait_until(lambda: not any(map(is_alive, standing)))
        yield cluster


def launched(cluster):
    """Returns the agents, their workers, and the ssh or Slurm processes that launched them."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            if (process.name() in ("ssh", "srun", "crosstalk", "crosstalk-work")
                    and process.environ().get("HOME") == str(cluster.folder)
                    and process.status() != psutil.STATUS_ZOMBIE):
                found.append(process)
    return found


LAUNCHERS = {
    "ssh": ["ssh", "--hosts", "h[1-3]"],
    "jump": ["ssh", "--hosts", "far-h[1-3]"],
    "slurm": ["slurm"],
    "kubectl": ["kubectl", "--namespace", "training", "--selector", "app=job"],
}


def launching(cluster, how, *arguments, agent_flags=ON_ETH0):
    allocation = ("salloc", "--quiet", "--nodes=3") if how == "slurm" else ()
    return (cluster.with_kubectl if how == "kubectl" else cluster.as_user)(
        *allocation, CROSSTALK, *arguments, "--launch", *LAUNCHERS[how], "--json",
        "--agent-flags", agent_flags)


@pytest.mark.parametrize("how", LAUNCHERS)
def test_a_run_needs_no_agent_and_no_key_and_leaves_none(cluster, how):
    summary = summary_of(cluster.lab.run(*launching(cluster, how, "run", RING)))
    training = summary["workloads"]["training"]
    assert ([name[-2:] for name in training["hosts"]], training["wrong"]) == (["h1", "h2", "h3"], 0)
    assert 0 < training["alone"]["ceiling_share"] <= 1.05, "the load did not cross the shaped link"
    assert launched(cluster) == []


@pytest.mark.parametrize("how", LAUNCHERS)
def test_the_key_is_on_no_command_line_and_agents_go_with_a_killed_controller(cluster, how):
    command = launching(cluster, how, "run", RING, "--set", "plan.phase=60s")
    process = cluster.lab.start(*command)
    read_until(process.stderr, "Load:")
    running = launched(cluster)
    assert sum(each.cmdline()[1] == "agent" for each in running) == 3
    for each in running:
        added = set(each.environ().values()) - set(psutil.Process().environ().values())
        assert not re.search("[0-9a-f]{64}", " ".join([*each.cmdline(), *added]))
    (controller,) = [each for each in running if each.cmdline()[1] == "run"]
    controller.kill()
    wait_until(lambda: not launched(cluster), seconds=15)
    process.communicate(timeout=30)
    assert cluster.lab.is_quiet()


@pytest.mark.parametrize("how", ["ssh", "slurm", "kubectl"])
def test_an_agents_own_refusal_is_reported_and_its_flags_stay_text(cluster, how):
    done = cluster.lab.run(*launching(cluster, how, "run", RING,
                                      agent_flags="--nic $(touch${IFS}ran)"))
    assert done.returncode == 2 and "h1, h2, h3: no agent could be launched" in done.stderr
    assert "change --agent-flags" in done.stderr
    assert "$(touch${IFS}ran)" in done.stderr and not (cluster.folder / "ran").exists()
    assert launched(cluster) == []


@pytest.mark.long
@pytest.mark.parametrize("how", ["ssh", "slurm"])
def test_a_missing_program_is_reported_with_the_launchers_remedy(cluster, how):
    done = cluster.lab.run(*launching(cluster, how, "run", RING, "--agent-program", "/nonesuch"))
    assert done.returncode == 2 and "/nonesuch: not found; check that" in done.stderr


def test_a_host_without_sshd_refuses_a_run_and_is_set_aside_by_the_doctor(cluster):
    flags = ["--launch", "ssh", "--hosts", "h[1-3],h4=198.19.1.1", "--agent-flags", ON_ETH0,
             "--json"]
    done = cluster.run(CROSSTALK, "run", RING, *flags)
    assert done.returncode == 2
    assert re.search("error: h4: no agent could be launched: .*Connection refused", done.stderr)
    found = summary_of(cluster.run(CROSSTALK, "doctor", *flags), status=1)
    assert causes_in(found) == {"unreachable": ["h4"]} and len(found["ports"]) == 3


def test_a_host_file_gives_sshs_user(cluster):
    hosts = cluster.write("hosts", "operator@h1 slots=8\nh2 port=2222\nh3 user=stranger")
    done = cluster.run(CROSSTALK, "run", RING, "--launch", "ssh", "--hostfile", hosts)
    assert done.returncode == 2 and re.search("error: h3: .*stranger@.*denied", done.stderr)


def test_a_pods_control_interface_is_not_loaded_and_a_pending_pod_is_not_left_out(cluster):
    def errors(selector, *flags):
        done = cluster.lab.run(*cluster.with_kubectl(
            CROSSTALK, "run", RING, "--launch", "kubectl", "--namespace", "training",
            "--selector", selector, *flags))
        assert done.returncode == 2
        return done.stderr

    assert "ctl0 is the pod's control interface" in errors("app=job")
    assert re.search("late-z: no agent .* no host assigned", errors("app=late"))
    assert 'no pod matches "app=other"' in errors("app=other")


@pytest.mark.long
def test_an_srun_line_of_nccl_tests_runs_one_sweep(cluster):
    done = cluster.run(
        "env", "NCCL_IB_DISABLE=1", "srun", "--nodes=3", "--ntasks-per-node=2", "--overcommit",
        BUILD / "all_reduce_perf", "-b", "64K", "-e", "64K", "-g", 1, "--agent-flags", ON_ETH0)
    assert done.returncode == 0, done.stderr
    assert len(sweep_rows(done.stdout)) == 1 and done.stdout.count("#  Rank") == 3


def test_slurm_needs_an_allocation(monkeypatch):
    monkeypatch.delenv("SLURM_JOB_NODELIST", raising=False)
    assert "salloc" in refusal("run", RING, "--launch", "slurm")
