"""Faults before and during a run, and how the run ends."""

import json
import random
import signal
import sys
import time
from pathlib import Path

import pytest
from harness import CROSSTALK, read_until, run, summary_of, wait_until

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


def test_a_busy_agent_refuses_and_its_run_goes_on(light):
    first = light.start(*light.scenario(BOTH, "plan.rounds=1", flags=["--out", "kept"]))
    read_until(first.stderr, "Load:")
    second = light.run(*light.scenario(BOTH))
    assert second.returncode == 2 and "h1, h2, h3: the agent is busy" in second.stderr
    assert json.loads(first.communicate(timeout=60)[0])["complete"]


@pytest.mark.long
def test_a_workload_that_cannot_connect_is_refused_before_another_has_run(light):
    light.drop("h3-dpdk0")
    message = refusal(light, within=35)  # A silent peer has 20 s.
    assert "etl: 198.18.1.3 does not answer ARP" in message


def test_a_port_that_the_agent_was_not_given_is_refused(light):
    assert 'h1: "ctl0" is not one of the ports' in refusal(light, "training.hosts=h1/ctl0,h2")


@pytest.mark.parametrize("fault", ["killed", "frozen", "worker killed", "told to exit"])
def test_a_lost_agent_ends_the_run_and_the_others_take_the_next(light, fault):
    process = start_long_run(light)
    agent = light.agent_of("h2")
    victim = agent.children()[0] if fault == "worker killed" else agent
    endings = {"frozen": signal.SIGSTOP, "told to exit": signal.SIGTERM}
    victim.send_signal(endings.get(fault, signal.SIGKILL))
    assert [line.split(": ")[1] for line in ends_broken(light, process)] == ["h2"]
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


def test_a_link_that_goes_down_and_up_again_ends_the_run(light):
    process = start_long_run(light)
    light.check(*light.on("h2", "sh", "-c", "ip link set eth0 down; ip link set eth0 up"))
    (error,) = ends_broken(light, process)
    assert error.startswith("error: h2: the link of eth0 went down")
    assert light.measure(BOTH, *SHORT)["complete"]


def test_a_host_cut_off_from_the_controller_stops_by_itself(light):
    process = start_long_run(light)
    for hook, match in (("input", "saddr"), ("output", "daddr")):
        light.check("nft", f"table ip cut {{ chain {hook} {{ type filter hook {hook} priority 0;"
                    f" ip {match} 198.19.0.2 drop; }}; }}")
    (error,) = ends_broken(light, process, seconds=20)
    assert error.startswith("error: h2: the agent was lost (silent")
    wait_until(lambda: not light.agent_of("h2").children(), seconds=10)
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


def test_of_two_controllers_that_start_at_once_no_more_than_one_loads(light):
    both = [light.start(*light.scenario(BOTH, "plan.rounds=1", "plan.phase=300ms")) for _ in "12"]
    errors = [process.communicate(timeout=30)[1] for process in both]
    statuses = [process.returncode for process in both]
    assert sorted(statuses) in ([0, 2], [2, 2])
    assert "the agent is busy with a run that 198.19.1.1 began" in errors[statuses.index(2)]
    assert light.measure(BOTH, *SHORT)["complete"]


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
        wait_until(lambda: not any(light.agent_of(f"h{n}").children() for n in (1, 2, 3)))


def test_a_key_as_an_editor_saves_it_is_the_same_key(light):
    key = light.check("cat", light.key_file).strip()
    Path("saved").write_bytes(f"\ufeff# bench 1\r\n\r\n  {key.upper()} \r\n".encode())
    Path("saved").chmod(0o600)
    assert light.measure(BOTH, *SHORT, flags=["--key-file", "saved"])["complete"]
