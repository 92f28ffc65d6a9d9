"""What goes wrong before and during a run."""

import json
import signal
import time
from pathlib import Path

import psutil
import pytest
from harness import CROSSTALK, read_until, run, wait_until

HERE = Path(__file__).parent
BOTH = HERE / "both.toml"
SHORT = ("plan.rounds=1", "plan.phase=100ms")


def refusal(lab, *settings, flags=()):
    """Checks what every refusal promises, and gives its message."""
    before, began = lab.bytes_through_switch(), time.monotonic()
    done = lab.run(*lab.scenario(BOTH, *settings, flags=flags))
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert time.monotonic() - began < 15
    assert lab.bytes_through_switch() - before < 100_000  # Greetings, and not one burst.
    assert not Path("runs").exists()
    return done.stderr


def start_long_run(lab):
    """Returns in the load of its second phase."""
    process = lab.start(*lab.scenario(BOTH, "plan.rounds=20", "plan.phase=1s",
                                      flags=["--out", "kept"]))
    read_until(process.stderr, "[1/60]")
    time.sleep(0.6)
    return process


def agent_of(lab, host):
    listening = f"198.19.0.{host[1:]}:7471"
    processes = psutil.Process(lab.process.pid).children(recursive=True)
    return next(process for process in processes if listening in process.cmdline())


def test_no_rdma_device_is_an_error_and_not_a_run_over_tcp(light):
    message = refusal(light, "training.transport=rdma")
    assert "h1, h2, h3: no RDMA device" in message and 'transport = "tcp"' in message


def test_no_dpdk_port_is_an_error_and_not_a_run_on_the_kernel(light):
    entry, _ = light.add_agent("h2", 7500, "--nic", "eth0")
    message = refusal(light, flags=["--hosts", f"h1=198.19.0.1,{entry}"])
    assert "h2: the agent has no DPDK port" in message and "h1" not in message


def test_a_wrong_key(light):
    run(CROSSTALK, "keygen", "other")
    assert "h1, h2, h3: the agent has another key" in refusal(light, flags=["--key-file", "other"])
    assert light.measure(BOTH, *SHORT)["complete"]


def test_an_agent_speaks_only_tls_1_3_with_its_key(light):
    def handshake(*options):
        return light.run("openssl", "s_client", "-connect", "198.19.0.1:7471", *options)

    key = ["-psk_identity", "crosstalk", "-psk", light.check("cat", light.key_file).strip()]
    assert "Reused, TLSv1.3" in handshake(*key).stdout
    assert handshake().returncode != 0
    assert handshake("-tls1_2", *key).returncode != 0


def test_every_unreachable_agent_is_named_at_once(light):
    light.drop("h3-ctl0", "ip protocol tcp")
    message = refusal(light, flags=["--hosts", "h1=198.19.0.1,h2=198.19.0.2:1,h3=198.19.0.3"])
    assert "h2: cannot reach an agent at 198.19.0.2:1: Connection refused; start" in message
    assert "h3: cannot reach an agent at 198.19.0.3:7471: no answer" in message
    assert "h1" not in message


def test_a_busy_agent_refuses_and_its_run_goes_on(light):
    first = light.start(*light.scenario(BOTH, "plan.rounds=1", flags=["--out", "kept"]))
    read_until(first.stderr, "Load:")
    second = light.run(*light.scenario(BOTH))
    assert second.returncode == 2 and "h1, h2, h3: the agent is busy" in second.stderr
    assert json.loads(first.communicate(timeout=60)[0])["complete"]


def test_a_workload_that_cannot_connect_is_refused_before_another_has_run(light):
    light.drop("h3-dpdk0")
    message = refusal(light)
    assert "etl: 198.18.1.3 does not answer ARP" in message


def test_a_port_that_the_agent_was_not_given_is_refused(light):
    assert 'h1: "ctl0" is not one of the ports' in refusal(light, "training.hosts=h1/ctl0,h2")


@pytest.mark.parametrize("fault", ["killed", "frozen", "worker killed", "told to exit"])
def test_a_lost_agent_ends_the_run_and_the_others_take_the_next(light, fault):
    process = start_long_run(light)
    agent = agent_of(light, "h2")
    victim = agent.children()[0] if fault == "worker killed" else agent
    endings = {"frozen": signal.SIGSTOP, "told to exit": signal.SIGTERM}
    victim.send_signal(endings.get(fault, signal.SIGKILL))
    output, errors = process.communicate(timeout=15)

    assert process.returncode == 3
    assert [line.split(": ")[1] for line in errors.splitlines() if "error" in line] == ["h2"]
    summary = json.loads(output)
    assert not summary["complete"] and summary["phases_finished"] >= 1
    assert json.loads(Path("kept/summary.json").read_text()) == summary
    wait_until(light.is_quiet, seconds=5)
    survivors = light.hosts if fault == "worker killed" else "h1=198.19.0.1,h3=198.19.0.3"
    assert light.measure(BOTH, *SHORT, flags=["--hosts", survivors])["complete"]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_lost_controller_stops_all_load(light, ending):
    process = light.start(*light.scenario(BOTH, "plan.phase=60s", flags=["--out", "kept"]))
    wait_until(lambda: light.bytes_through_switch() > 3_000_000)
    process.inner.send_signal(ending)
    wait_until(light.is_quiet, seconds=10)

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
