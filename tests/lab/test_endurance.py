"""Many agents, many runs, and threads under ThreadSanitizer."""

import json
import re
import signal
import sqlite3
import time
from pathlib import Path

import pytest
from harness import BUILD, CROSSTALK, EXAMPLES, Lab, read_until, run, wait_until

HERE = Path(__file__).parent
BOTH = HERE / "both.toml"
AT_ONCE = ("plan.rounds=1", "plan.warmup=0s", "plan.phase=20ms")
# After some minutes Linux may replace one small page with a huge one, which looks like a leak.
WITHOUT_HUGE_PAGES = ["/usr/bin/python3", "-c", """import ctypes, os, sys
PR_SET_THP_DISABLE = 41
assert ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
os.execvp(sys.argv[1], sys.argv[1:])"""]


@pytest.mark.parametrize("hosts, every", [
    (20, "2s"), pytest.param(200, "10s", marks=[pytest.mark.long, pytest.mark.alone]),
])
def test_many_agents_run_a_ring_and_a_full_shuffle(tmp_path, hosts, every):
    """Two cores need about 5 s for one burst from each of 200 hosts."""
    with Lab(tmp_path, "--light", "--hosts", str(hosts), "--link", "none") as lab:
        summary = lab.measure(HERE / "many.toml", f"etl.every={every}", flags=["--out", "many"])
    ring, shuffle = summary["workloads"].values()
    assert (ring["ranks"], ring["wrong"], ring["verified"]) == (hosts, 0, 2)
    for phase in (shuffle["alone"], shuffle["together"]):
        assert phase["count"] >= hosts and phase["unfinished"] == 0
        assert phase["bytes_sent"] == phase["bytes_received"] > 0
    assert summary["fabric"]["leaves"] == [[f"h{number + 1}" for number in range(hosts)]]
    ((spread_ns,),) = sqlite3.connect(tmp_path / "many/run.db").execute("""
        SELECT max(spread) FROM (SELECT max(value) - min(value) AS spread FROM counters
                                 WHERE name = 'start_late_ns' GROUP BY phase)""")
    print(f"{hosts} agents started within {spread_ns / 1e6:.1f} ms")
    assert summary["start_spread_us"] == spread_ns / 1e3 > 0


def test_a_plan_for_4096_hosts_grows_with_them_and_not_with_their_pairs():
    def size_for(hosts):
        done = run(CROSSTALK, "run", EXAMPLES / "etl-beside-training.toml", "--dry-run", "--json",
                   "--hosts", f"gpu[0001-{hosts:04}]", "--set", "training.nic=mlx5_[0-7]",
                   "--set", "training.placement=rail", timeout=60)
        assert len(json.loads(done.stdout)["workloads"][0]["ranks"]) == 8 * hosts
        return len(done.stdout)

    assert size_for(4096) < 10.5 * size_for(410)


def is_idle(lab, host):
    return "crosstalk-work" not in lab.check(*lab.on(host, "sh", "-c", "cat /proc/*/comm; true"))


def holdings(lab, host, agent_id):
    """Returns an idle agent's descriptors, threads and RDMA objects, and its memory in kB."""
    # The memory in `status` lags by up to 64 pages for each thread.
    text = lab.check(*lab.on(host, "sh", "-c", f"""
        ls /proc/{agent_id}/fd | wc -l
        grep Anonymous /proc/{agent_id}/smaps_rollup
        grep Threads /proc/{agent_id}/status
        rdma resource show 2>/dev/null || true"""))
    descriptors, memory, *others = map(int, re.findall(r"\b\d+\b", text))
    return [descriptors, *others], memory


def run_in_a_row(lab, runs, *settings):
    # glibc's cache of freed blocks fills slowly over many runs, and would hide a leak.
    entry, agent_id = lab.add_agent("h1", 7540, "--nic", "eth0", under=[
        *WITHOUT_HUGE_PAGES, "env", "GLIBC_TUNABLES=glibc.malloc.tcache_count=0"])
    hosts = ["--hosts", f"{entry},h2=198.19.0.2,h3=198.19.0.3"]
    settings = ("etl.engine=kernel", *settings)
    for number in range(runs):
        if number % 3 == 2:
            process = lab.start(*lab.scenario(BOTH, *settings, "plan.phase=4s", flags=hosts))
            read_until(process.stderr, "Load:")
            time.sleep(0.2 * (number % 7))
            process.inner.send_signal([signal.SIGINT, signal.SIGKILL][number % 2])
            process.communicate(timeout=30)
        else:
            assert lab.measure(BOTH, *AT_ONCE, *settings, flags=hosts)["complete"]
        if number % 3 == 2 or number in (0, runs - 1):
            wait_until(lambda: all(is_idle(lab, host) for host in ("h1", "h2", "h3")))
        if number == 0:
            first, first_memory = holdings(lab, "h1", agent_id)
    last, last_memory = holdings(lab, "h1", agent_id)
    print(first, first_memory, last, last_memory)
    # The allocator keeps a few more pages once it has seen a larger message.
    assert last == first and last_memory <= first_memory + 128


def test_an_agent_holds_nothing_more_after_a_few_runs(light):
    run_in_a_row(light, 4)


@pytest.mark.long
@pytest.mark.guests
def test_nor_any_queue_pair_after_a_hundred(guests):
    run_in_a_row(guests, 100, "training.transport=rdma", "training.size=16KiB", "etl.burst=16KiB")


@pytest.mark.long
@pytest.mark.alone
@pytest.mark.parametrize("engine", ["dpdk", "kernel"])
def test_threadsanitizer_finds_nothing_in_a_run(tmp_path, monkeypatch, engine):
    built = BUILD / "threads"
    assert b"__tsan_init" in (built / "crosstalk").read_bytes()
    monkeypatch.setenv("TSAN_OPTIONS", f"log_path={tmp_path}/race")
    settings = ["plan.rounds=1", "training.threads=2", "training.nic=all", "training.reduce=always",
                "training.cross_rail=host", "etl.threads=2", f"etl.engine={engine}"]
    # ThreadSanitizer does not work with the address randomisation of newer kernels.
    done = run("setarch", "--addr-no-randomize", built / "crosstalk-lab", "--light", "--rails", "2",
               "--leaves", "2", "--link", "50M", "--", built / "crosstalk", "run", BOTH, "--json",
               "--metrics", "127.0.0.1:9471", *(f"--set={each}" for each in settings))
    assert [report.read_text() for report in tmp_path.glob("race*")] == []
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["workloads"]["training"]["wrong"] == 0
