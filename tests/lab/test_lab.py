"""crosstalk-lab itself."""

import os
import shutil
import signal
import tempfile

import psutil
import pytest
from harness import CROSSTALK, CROSSTALK_LAB, EXAMPLES, Lab, is_alive, run, summary_of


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
