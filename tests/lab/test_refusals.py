"""Runs that must be refused before any load, and connections that must start nothing."""

import sys
import time
from pathlib import Path

import pytest
from harness import CROSSTALK, read_until, run

HERE = Path(__file__).parent
BOTH = HERE / "both.toml"
SHORT = ("plan.rounds=1", "plan.phase=100ms")


def refusal(lab, *settings, flags=(), within=15):
    """Checks that the run is refused quickly and sends no load. Returns the message."""
    before, began = lab.bytes_through_switch(), time.monotonic()
    done = lab.run(*lab.scenario(BOTH, *settings, flags=flags))
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert time.monotonic() - began < within
    assert lab.bytes_through_switch() - before < 100_000  # Less than one burst.
    assert not Path("runs").exists()
    return done.stderr


def test_no_rdma_device_is_an_error_and_not_a_run_over_tcp(light):
    message = refusal(light, "training.transport=rdma")
    assert "h1, h2, h3: eth0 has no RDMA device" in message and 'transport = "tcp"' in message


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
        # The agent's first frame, which is binary, may arrive before openssl exits.
        return light.run("openssl", "s_client", "-connect", "198.19.0.1:7471", *options,
                         errors="replace")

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


@pytest.mark.long
def test_a_workload_that_cannot_connect_is_refused_before_another_has_run(light):
    light.drop("h3-dpdk0")
    message = refusal(light, within=35)  # A silent peer has 20 s.
    assert "etl: 198.18.1.3 does not answer ARP" in message


def test_a_port_that_the_agent_was_not_given_is_refused(light):
    assert 'h1: "ctl0" is not one of the ports' in refusal(light, "training.hosts=h1/ctl0,h2")


def test_of_two_controllers_that_start_at_once_no_more_than_one_loads(light):
    both = [light.start(*light.scenario(BOTH, "plan.rounds=1", "plan.phase=300ms")) for _ in "12"]
    errors = [process.communicate(timeout=30)[1] for process in both]
    statuses = [process.returncode for process in both]
    assert sorted(statuses) in ([0, 2], [2, 2])
    assert "the agent is busy with a run that 198.19.1.1 began" in errors[statuses.index(2)]
    light.wait_for_idle_agents()
    assert light.measure(BOTH, *SHORT)["complete"]


def test_one_agent_under_two_names_is_not_called_busy(light):
    light.add_agent("h1", 7500, "--nic", "eth0")
    done = light.run(*light.scenario(BOTH, flags=[
        "--hosts", "a=198.19.0.1:7500,b=[::ffff:198.19.0.1]:7500"]))
    assert done.returncode == 2 and "a and b are the same agent; list it once" in done.stderr


def test_an_agent_of_another_version_or_protocol_is_named(light):
    version = run(CROSSTALK, "--version").stdout.split()[1].encode()
    other = light.folder / "other"
    other.write_bytes(CROSSTALK.read_bytes().replace(version + b"\0", b"9" + version[1:] + b"\0"))
    other.chmod(0o755)
    agent = light.start(*light.on("h2", other, "agent", "--listen", ":7500", "--nic", "eth0"))
    read_until(agent.stderr, "listening")
    key = light.check("cat", light.key_file).strip()
    heartbeat_of_protocol_99 = r"printf '\0\0\0\143\0\0\0\0'; sleep 30"
    server = light.start(*light.on(
        "h3", "sh", "-c", f"({heartbeat_of_protocol_99}) |"
        f" openssl s_server -accept 7500 -nocert -psk_identity crosstalk -psk {key}"
    ))
    read_until(server.stdout, "ACCEPT")
    for host, detail in (("h2", "it is 9."), ("h3", "it speaks protocol 99")):
        message = refusal(light, flags=["--hosts", f"h1=198.19.0.1,{host}=198.19.0.{host[1]}:7500"])
        assert f"{host}: the agent is of another version: {detail}" in message


def test_junk_and_idle_connections_start_nothing_and_keep_no_controller_out(light):
    entry, _ = light.add_agent("h2", 7500, "--nic", "eth0", under=[
        "prlimit", "--nofile=400", "sh", "-c",
        '"$@" 2>&1 | grep --line-buffered -v refused >&2', "sh",
    ])
    before = light.bytes_through_switch()
    client = light.start(sys.executable, HERE / "keyless_client.py", "198.19.0.2", 7500)
    read_until(client.stdout, "held")
    assert light.bytes_through_switch() - before < 5000
    hosts = ["--hosts", f"h1=198.19.0.1,{entry}"]
    assert light.measure(HERE / "ring.toml", "plan.phase=100ms", flags=hosts)["complete"]


def test_a_key_as_an_editor_saves_it_is_the_same_key(light):
    key = light.check("cat", light.key_file).strip()
    Path("saved").write_bytes(f"\ufeff# bench 1\r\n\r\n  {key.upper()} \r\n".encode())
    Path("saved").chmod(0o600)
    assert light.measure(BOTH, *SHORT, flags=["--key-file", "saved"])["complete"]
