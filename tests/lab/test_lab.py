"""crosstalk-lab itself."""

import os
import shutil
import signal
import tempfile

import psutil
import pytest
from harness import BUILD, CROSSTALK, CROSSTALK_LAB, EXAMPLES, Lab, is_alive, run, summary_of


def test_output_and_status_are_the_commands_own():
    done = run(CROSSTALK_LAB, "--light", "--hosts", "2", "--",
               "sh", "-c", "echo $CROSSTALK_HOSTS; exit 7")
    assert (done.returncode, done.stdout) == (7, "h1=198.19.0.1:7471,h2=198.19.0.2:7471\n")


@pytest.mark.parametrize("arguments", [
    ["--link", "fast", "--", "true"], ["--hosts", "0", "--", "true"], ["--light"],
    ["--qos", "best", "--", "true"], ["exec", "h1", "--", "true"],
    ["--light", "--", CROSSTALK_LAB, "exec", "h9", "--", "true"],
    ["--fault", "loss:h2", "--", "true"], ["--fault", "remark:h9", "--", "true"],
    ["--qos", "none", "--fault", "pause-storm:h1", "--", "true"],
    ["--qos", "pfc", "--weights", "50:50", "--", "true"], ["--switches", "4", "--", "true"],
    ["--light", "--", CROSSTALK_LAB, "qos", "pfc"],
    ["--leaves", "3", "--rails", "2", "--", "true"], ["--rail-only", "--", "true"],
    ["--leaves", "2", "--qos", "pfc", "--", "true"], ["--fault", "down:leaf1", "--", "true"],
    ["--leaves", "2", "--fault", "down:leaf3", "--", "true"],
])
def test_its_own_failures_exit_125(arguments):
    done = run(CROSSTALK_LAB, *arguments)
    assert (done.returncode, done.stdout) == (125, "")
    assert done.stderr.startswith("crosstalk-lab: ")


def test_exec_runs_on_the_host_and_nothing_has_a_route_out(light):
    done = light.run(*light.on("h2", "sh", "-c", "hostname; cat; exit 3"), input="given")
    assert (done.returncode, done.stdout) == (3, "h2\ngiven")
    assert light.check("ip", "route", "show", "default") == ""
    assert light.check(*light.on("h1", "ip", "route", "show", "default")) == ""


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_no_process_outlives_it(tmp_path, ending):
    with Lab(tmp_path, "--light") as lab:
        processes = psutil.Process(lab.process.pid).children(recursive=True)
        assert sum(process.name() == "crosstalk" for process in processes) == 3
        lab.end(ending)
        assert not any(map(is_alive, processes))


def test_an_ordinary_user_can_run_the_example_with_dpdk():
    as_user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env"]
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        for path in (CROSSTALK, CROSSTALK_LAB, EXAMPLES / "tcp-only.toml"):
            shutil.copy(path, folder)
        summary = summary_of(run(
            *(as_user if os.geteuid() == 0 else []), "./crosstalk-lab", "--light", "--link", "100M",
            "--", "crosstalk", "run", "tcp-only.toml", "--json", "--set", "etl.engine=dpdk",
            "--set", "plan.rounds=1", "--set", "checks=training.wrong==0",
            cwd=folder, env={"PATH": "/usr/bin"},
        ))
    assert summary["verdict"] == "pass"


@pytest.mark.long
@pytest.mark.guests
def test_a_guests_nic_keeps_sending_while_qemu_serves_it_from_another_core(tmp_path):
    """Without memory barriers, a guest's NIC can hang.

    The race is rare, and has only been seen on a busy machine, so one pass does not rule it out.
    """
    with Lab(tmp_path, "--accel", "tcg", "--hosts", "2", "--link", "none") as lab:
        (qemu,) = [process for process in lab.first_process.children()
                   if "/h1.sh" in " ".join(process.cmdline())]
        main_core, guest_core = sorted(os.sched_getaffinity(0))[:2]
        for thread in qemu.threads():
            os.sched_setaffinity(thread.id, {main_core if thread.id == qemu.pid else guest_core})
        # The bridge discards a frame that is addressed to its own sender.
        lab.check(*lab.on("h1", "ip", "neighbour", "add", "198.18.0.77", "dev", "eth0",
                          "lladdr", "52:54:00:00:00:01"))
        lab.check(*lab.on("h1", BUILD / "small-packets", "198.18.0.77", 3_000_000))
        assert lab.received_by("h1-eth0")["packets"] >= 3_000_000
