"""Output that cannot be written, keys, and limits of the controller's own machine."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, CROSSTALK, EXAMPLES, refusal, run

SCENARIO = EXAMPLES / "etl-beside-training.toml"
# With --dry-run, or refused before any connection is made.
HOSTS = ("--hosts", "127.0.0.1:1,127.0.0.1:2")


def with_output(redirection, *arguments):
    return run("sh", "-c", f'exec "$@" {redirection}', "sh", CROSSTALK, *arguments)


@pytest.mark.parametrize("arguments", [
    ["keygen"], ["init"], ["schema"], ["--version"], ["accept", "--show-profile"],
    ["run", SCENARIO, "--dry-run", "--json"],
], ids=lambda arguments: arguments[0])
def test_output_that_is_lost_is_an_error(arguments):
    done = with_output(">/dev/full", *arguments)
    assert done.returncode == 3
    assert "cannot write to standard output: No space left on device" in done.stderr


@pytest.mark.long
def test_a_long_report_arrives_whole_or_is_an_error():
    assert run(BUILD / "simulated-run", "run.db", 100_000).returncode == 0
    done = with_output(">/dev/full", "report", "run.db", "--samples", "-")
    assert done.returncode == 3 and "No space left on device" in done.stderr
    run(CROSSTALK, "report", "run.db", "--samples", "samples.csv")
    slowly = with_output("| (sleep 3; cat)", "report", "run.db", "--samples", "-")
    assert len(slowly.stdout) > 1_000_000 and slowly.stdout == Path("samples.csv").read_text()


def test_closed_output_is_an_error_and_closed_errors_are_not():
    assert with_output(">&-", "keygen").returncode == 3
    assert with_output("2>&-", "keygen", "key").returncode == 0
    assert len(Path("key").read_text()) == 65


def test_a_reader_that_has_gone_is_an_error():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([CROSSTALK, "init"], stdout=writer, stderr=subprocess.PIPE, timeout=30)
    os.close(writer)
    assert done.returncode == 3 and b"Broken pipe" in done.stderr


def test_a_file_beyond_the_size_limit_is_an_error_and_is_not_left_behind():
    done = run("prlimit", "--fsize=100", CROSSTALK, "init", "s.toml")
    assert done.returncode == 2 and "cannot write s.toml" in done.stderr
    assert not Path("s.toml").exists()


def agent_with_key_of_mode(mode, **options):
    """The agent reads its key, and then refuses its NIC."""
    run(CROSSTALK, "keygen", "key")
    Path("key").chmod(mode)
    return refusal("agent", "--key-file", "key", "--listen", "127.0.0.1:0", "--nic", "nonesuch0",
                   **options)


@pytest.mark.parametrize("mode", [0o666, 0o620, 0o602], ids=oct)
def test_a_key_file_that_others_can_write_is_refused(mode):
    for message in (agent_with_key_of_mode(mode),
                    refusal("run", SCENARIO, *HOSTS, "--key-file", "key")):
        assert message.startswith("error: key: other users can write") and "chmod 600" in message


@pytest.mark.parametrize("mode, warns", [(0o644, True), (0o640, True), (0o600, False),
                                         (0o400, False)])
def test_a_key_file_that_others_can_read_draws_a_warning(mode, warns):
    message = agent_with_key_of_mode(mode)
    assert "no such interface" in message
    assert ("warning: key: other users can read" in message) == warns


def test_the_copy_of_a_key_that_systemd_makes_draws_no_warning():
    environment = {**os.environ, "CREDENTIALS_DIRECTORY": os.getcwd()}
    assert "warning" not in agent_with_key_of_mode(0o440, env=environment)


@pytest.mark.parametrize("arguments", [
    ["run", "key"],
    ["run", SCENARIO, "--hostfile", "key"],
    ["run", SCENARIO, "--attach", "key"],
    ["accept", *HOSTS, "--profile", "key"],
    ["accept", *HOSTS, "--cabling", "key"],
], ids=["scenario", "hostfile", "attach", "profile", "cabling"])
def test_a_key_given_in_place_of_another_file_is_refused_and_not_shown(arguments):
    run(CROSSTALK, "keygen", "key")
    message = refusal(*arguments, "--dry-run")
    assert "--key-file" in message and Path("key").read_text()[:8] not in message


@pytest.mark.parametrize("hosts", ["-oProxyCommand,b", "a=-F,b"])
def test_a_host_that_ssh_or_slurm_would_take_for_an_option_is_refused(hosts):
    assert "begins with a hyphen" in refusal("run", SCENARIO, f"--hosts={hosts}", "--dry-run")


def test_too_few_descriptors_are_blamed_on_the_controller_and_not_the_agents():
    run(CROSSTALK, "keygen", "key")
    done = run("prlimit", "--nofile=10", CROSSTALK, "doctor", *HOSTS, "--key-file", "key")
    assert done.returncode == 2 and "ulimit -n" in done.stderr and "firewall" not in done.stderr
