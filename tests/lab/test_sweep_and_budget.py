"""sweep and budget, in the light lab."""

import json
import signal
from pathlib import Path

import pytest
from harness import CROSSTALK, CROSSTALK_LAB, EXAMPLES, Lab, read_until, summary_of, sweep_rows

pytestmark = pytest.mark.alone

BUDGET = [CROSSTALK, "budget", EXAMPLES / "budget.toml", "--json"]
SWEEP = [CROSSTALK, "sweep", "--transport", "tcp"]


def test_a_sweep_prints_the_table_of_nccl_tests(tmp_path, browser):
    with Lab(tmp_path, "--light", "--link", "1G") as lab:
        table = lab.check(*SWEEP, "-b", 8, "-e", "4M", "-f", 2, "--html", "sweep.html")
    rows = sweep_rows(table)
    assert [row[:5] for row in rows] == [
        [str(8 << step), str(2 << step), "float", "sum", "-1"] for step in range(20)
    ]
    for row in rows:
        assert len(row) == 13 and row[8] == row[12] == "0"
    time, algbw, busbw = map(float, rows[-1][5:8])
    assert algbw == pytest.approx(4 * 2**20 / time / 1000, abs=0.01)
    assert busbw == pytest.approx(algbw * 4 / 3, abs=0.02)
    assert "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : " in table
    assert browser.open("sweep.html") == ["lines"] and "ceiling" in browser.texts("svg text")


def test_a_sweep_loads_every_nic_equally_and_two_rails_nearly_double_its_rate(tmp_path):
    def sweep(*flags):
        return summary_of(lab.run(*SWEEP, "-b", "1M", "-e", "1M", "-n", 2, "--json", *flags))

    def counters(host, nic):
        command = lab.on(host, "ip", "-json", "-stats", "link", "show", "dev", nic)
        (link,) = json.loads(lab.check(*command))
        return [link["stats64"][way]["bytes"] for way in ("tx", "rx")]

    with Lab(tmp_path, "--light", "--link", "50M", "--rails", "2") as lab:
        both = sweep()
        counts = [count for host in ("h1", "h2", "h3") for nic in ("eth0", "eth1")
                  for count in counters(host, nic)]
        one = sweep("--hosts", lab.hosts.replace(",", "/eth0,") + "/eth0")
    assert (both["ranks"], one["ranks"], both["wrong"]) == (6, 3, 0)
    assert 2**20 < 0.95 * max(counts) < min(counts)
    assert both["ceiling_GBps"] == pytest.approx(2 * one["ceiling_GBps"])
    assert both["avg_busbw_GBps"] >= 1.8 * one["avg_busbw_GBps"]


def test_a_sweep_takes_its_nics_groups_limit_and_json_file_as_nccl_tests_does(tmp_path):
    def sweep(*words, variables=()):
        return lab.run("env", *variables, *SWEEP, "-b", "256K", "-e", "256K", "-n", 2, *words)

    with Lab(tmp_path, "--light", "--link", "100M", "--rails", "2") as lab:
        one = sweep("-g", 1, "-I", 1, "-J", "out.json", variables=["NCCL_TESTS_MIN_BW=1000"])
        split = sweep("-J", "out.json", "--algorithm", "ring", "--collective", "all_gather",
                      variables=["NCCL_TESTS_SPLIT_MASK=0x1", "NCCL_TESTS_MIN_BW=0.001"])
        assert "ask for 8 NICs on each host, and the hosts have 2" in sweep("-g", 8).stderr
        assert "'MOD 2'" in sweep(variables=["NCCL_TESTS_SPLIT_MASK=0x7"]).stderr
        endless = lab.start(*SWEEP, "-b", "4K", "-e", "4K", "-N", 0)
        for _ in range(3):
            read_until(endless.stdout, " float ")
        endless.inner.send_signal(signal.SIGINT)
        assert "# INCOMPLETE" in endless.communicate(timeout=30)[0]

    stored = json.loads(Path("out.json").read_text())
    bandwidth = stored["average_bus_bandwidth"]
    assert one.returncode == 1 and f": {bandwidth['bandwidth']:g} FAILED\n" in one.stdout
    assert bandwidth["okay"] == "false" and len(stored["config"]["devices"]) == 3
    assert all(each.startswith("NCCL_") for each in stored["env"])
    (row,) = sweep_rows(one.stdout)
    assert float(row[5]) == pytest.approx(stored["results"][0]["out_of_place"]["time"], abs=0.1)
    assert "iterations (us): median" in one.stdout

    stored = json.loads(Path("out.json.0").read_text())
    assert split.returncode == 0 and stored["average_bus_bandwidth"]["okay"] == "true"
    assert [each["group"] for each in stored["config"]["devices"]] == [0, 0, 0, 1, 1, 1]
    (row,) = stored["results"]
    assert row["count"] * 4 * 3 == row["size"]
    assert row["in_place"]["bus_bw"] == pytest.approx(row["in_place"]["alg_bw"] * 2 / 3)
    assert 0.3 < row["in_place"]["bus_bw"] / 0.0125 < 1.3  # Each group has a link of 100 Mb/s.


def test_a_sweep_warns_of_a_smaller_mtu(jumbo):
    jumbo.check(*jumbo.on("h2", "ip", "link", "set", "eth0", "mtu", 1500))
    assert "h2: the MTU is below the 4200" in jumbo.run(*SWEEP, "-b", 1024, "-e", 1024).stderr


def test_a_sweep_names_a_port_that_drops_full_size_packets_before_any_load(tmp_path):
    with Lab(tmp_path, "--light", "--rails", "2", "--fault", "mtu:h3/eth1:1500") as lab:
        done = lab.run(*SWEEP, "-b", "1M", "-e", "1M")
    assert done.returncode == 2 and "mtu_mismatch on h3/eth1" in done.stderr
    assert done.stdout == ""


@pytest.mark.long
def test_a_sweep_is_slower_beside_a_load(light):
    def cell(*flags):
        answer = summary_of(light.run(*SWEEP, "-b", "1M", "-e", "1M", "-n", 5, "--json", *flags))
        return answer["rows"][0]["out_of_place"]

    alone, beside = cell(), cell("--beside", Path(__file__).parent / "both.toml")
    assert alone["load_Gbps"] is None and beside["load_Gbps"] > 0.05
    assert beside["time_us"] > 1.3 * alone["time_us"]


@pytest.mark.long
def test_priority_queues_raise_the_budget(jumbo, browser):
    shared = json.loads(jumbo.run(*BUDGET, "--resolution", "25%").stdout)
    assert shared["complete"] and shared["limit_Gbps"] < 0.8 * shared["ceiling_Gbps"]

    jumbo.check(CROSSTALK_LAB, "qos", "priority")
    answer = summary_of(jumbo.run(*BUDGET, "--resolution", "25%", "--out", "kept"))
    assert answer["budget_Gbps"] >= shared["limit_Gbps"] > (shared["budget_Gbps"] or 0)
    assert answer["budget_Gbps"] == pytest.approx(answer["budget_share"] * 0.3 * 4148 / 4238)
    assert answer == json.loads(Path("kept/budget.json").read_text())
    last = answer["curve"][-1]
    assert last["confirms"] and last["verdict"] == "pass" and Path(last["run"]).is_dir()
    assert browser.open("kept/report.html") == ["lines"]
    assert f"{answer['budget_share']:.1%} of its ceiling" in browser.text(".verdict")


def test_a_budget_that_fails_with_no_load_says_so(jumbo):
    done = jumbo.run(*BUDGET, "--set", "checks=training.together.time_us.mean<1000")
    answer = summary_of(done, status=1)
    assert answer["budget_Gbps"] is None and len(answer["curve"]) == 1
    assert "fails even with no load" in answer["reason"] and answer["reason"] in done.stderr
