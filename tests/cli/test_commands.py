"""Commands and errors that need no agent."""

import json
import re
import stat
from pathlib import Path

import pytest
from harness import CROSSTALK, EXAMPLES, ROOT, refusal, run

EXAMPLE = EXAMPLES / "etl-beside-training.toml"


def dry_run(*arguments):
    done = run(CROSSTALK, "run", "--dry-run", *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("example", sorted(EXAMPLES.rglob("*.toml")), ids=lambda path: path.name)
def test_every_example_resolves_the_same_each_time(example):
    assert dry_run(example) == dry_run(example)
    assert json.loads(dry_run(example, "--json"))["workloads"]
    assert not Path("runs").exists()


def test_init_writes_a_scenario_and_never_overwrites():
    assert run(CROSSTALK, "init", "mine.toml").returncode == 0
    assert "15 phases in 5 rounds" in dry_run("mine.toml")
    assert Path("mine.toml").read_text() == run(CROSSTALK, "init").stdout
    assert "choose another name" in refusal("init", "mine.toml")


def test_keygen_makes_private_distinct_keys():
    assert run(CROSSTALK, "keygen", "key").returncode == 0
    key = Path("key").read_text()
    assert re.fullmatch("[0-9a-f]{64}\n", key)
    assert stat.S_IMODE(Path("key").stat().st_mode) == 0o600
    assert run(CROSSTALK, "keygen").stdout != key


def test_a_bad_key_file_is_refused_without_being_shown():
    Path("key").write_text("hunter2\n")
    message = refusal("run", EXAMPLE, "--hosts", "127.0.0.1:1,127.0.0.1:2", "--key-file", "key")
    assert "64 hex digits" in message and "hunter2" not in message


def test_errors_come_together_with_file_and_line():
    Path("s.toml").write_text('hosts = "a"\n[[collective]]\nsize = 0\ndcsp = 26\n')
    lines = refusal("run", "s.toml").splitlines()
    assert [line.split(": ")[1] for line in lines] == ["s.toml:2", "s.toml:3", "s.toml:4"]
    assert 'did you mean "dscp"?' in lines[2]


def test_files_saved_on_windows_read_the_same():
    Path("s.toml").write_text("\ufeff" + EXAMPLE.read_text(), newline="\r\n")
    Path("hosts").write_text("\ufeff# rack 1\n gpu[01-07] \n\ngpu08 slots=8\n", newline="\r\n")
    assert dry_run("s.toml", "--hostfile", "hosts") == dry_run(EXAMPLE)


def test_flags_outrank_the_environment_which_outranks_the_file(monkeypatch):
    def hosts(*flags):
        return [host["name"] for host in json.loads(dry_run(EXAMPLE, "--json", *flags))["hosts"]]

    monkeypatch.setenv("CROSSTALK_HOSTS", "e[1-2]")
    assert hosts() == ["e1", "e2"]
    assert hosts("--hosts", "f[1-2]") == ["f1", "f2"]


def test_report_refuses_what_is_not_a_run():
    assert "crosstalk run" in refusal("report", "nowhere")
    Path("run.db").write_text("not a database, though long enough to be taken for one" * 9)
    assert "crosstalk run" in refusal("report", ".")


@pytest.mark.parametrize("flags, remedy", [
    (["--nic", "nonesuch0"], "no such interface"),
    (["--dpdk-port", "lo"], "--dpdk-address"),
    (["--dpdk-address", "192.0.2.1/24"], "must follow the --dpdk-port"),
    (["--dpdk-port", "lo", "--dpdk-address", "127.0.0.1/8"], "spare address"),
    (["--dpdk-port", "net_memif0", "--dpdk-mtu", "9000"], "bsize=16384"),
    (["--cores", "1-0"], "such as 2-5,8"),
    (["--cores", "100000"], "may not use CPU 100000"),
    (["--link-rate", "400"], "400Gb/s"),
    (["--nonesuch"], "--help"),
])
def test_an_agent_refuses_bad_flags_before_it_listens(flags, remedy):
    run(CROSSTALK, "keygen", "key")
    assert remedy in refusal("agent", "--key-file", "key", "--listen", "127.0.0.1:0", *flags)


@pytest.mark.parametrize("example, table", [
    *[(EXAMPLE.name, table) for table in ("", "plan.", "training.", "etl.", "host.all.")],
    (EXAMPLE.name, "topology."),
    ("ingest.toml", "ingest."),
    ("pause-spreading.toml", "probe."),
])
def test_the_manual_has_every_scenario_key(example, table):
    message = refusal("run", EXAMPLES / example, "--set", f"{table}qqqqqq=1")
    manual = (ROOT / "docs/reference/scenario-keys.md").read_text()
    for key in message.split("choose from ")[1].strip().split(", "):
        assert re.search(rf"`\[*{key}\b", manual), key


@pytest.mark.parametrize("remedy", ["dscp", "rate", "staging", "vrf", "own-link"])
def test_each_remedy_is_one_line(remedy):
    def lines_of(name):
        text = (EXAMPLES / "remedies" / f"{name}.toml").read_text()
        return [line for line in text.splitlines() if not line.startswith("#")]

    assert lines_of(remedy)[:-1] == lines_of("none")
