"""`crosstalk accept` on routed labs: every uplink is loaded, and a bad one is named."""

import json
import re
import time
from pathlib import Path

import pytest
from harness import CROSSTALK, LENIENT, Lab, causes_in, summary_of

TCP = ("--transport", "tcp")
ROUTED = ("--light", "--link", "50M", "--qos", "priority")
FAULTS = [("slow-link:{}:10%", "slow_link"), ("slow-link:{}:70%", "slow_link"),
          ("loss:{}:1%", "loss"), ("down:{}", "missing_link")]


def links_of(answer):
    return {link["name"]: link for link in answer["links"]}


def codes_in(gaps):
    return {gap["code"] for gap in gaps}


@pytest.mark.alone
def test_a_slow_uplink_is_named_with_its_direction_and_passes_a_retest_once_repaired(
        tmp_path, browser):
    shape = ("--hosts", "6", "--leaves", "3", "--spines", "2")
    flags = (*TCP, *LENIENT, "--only", "links")
    with Lab(tmp_path, *ROUTED, *shape, "--fault", "slow-link:leaf1/spine2:40%:down") as lab:
        first = lab.accept(*flags, "--out", "first", status=1)
        lab.rewire(*shape[2:])
        second = lab.accept(*flags, "--retest", "first", "--out", "second")
    assert causes_in(first) == {"slow_link": ["leaf1/spine2"]}
    assert (first["coverage"]["links"], first["coverage"]["tested"]) == (12, 12)
    link = links_of(first)["leaf1/spine2"]
    assert (link["up"]["verdict"], link["down"]["verdict"]) == ("pass", "fail")
    missed = next(each for each in first["stages"][0]["results"] if each["verdict"] == "fail")
    ports = [{(flow["from"], flow["to"], flow["source_port"])
              for flow in json.loads(Path("first", each["run"], "flows.json").read_text())["flows"]}
             for each in missed["tries"]]
    assert len(ports) == 2 and ports[0] & ports[1]

    browser.open("first/report.html")
    assert "leaf1/spine2" in browser.text(".verdict")
    assert f"{link['down']['run']}/report.html" in Path("first/report.html").read_text()
    assert "../report.html" in Path("first", link["down"]["run"], "report.html").read_text()

    assert second["coverage"] == first["coverage"] and second["findings"] == []
    assert second["earlier"]["findings"][0]["where"] == ["leaf1/spine2"]
    retested = {name for name, each in links_of(second).items()
                if not each["down"]["run"].startswith("../first/")}
    assert retested == {"leaf1/spine2"}


@pytest.mark.alone
def test_two_agents_on_one_nic_are_refused(tmp_path):
    with Lab(tmp_path, "--light") as lab:
        second = lab.start(*lab.on("h1", CROSSTALK, "agent", "--listen", "198.19.0.1:7472",
                                   "--key-file", lab.key_file, "--nic", "eth0",
                                   "--link-rate", "1G"))
        second.stderr.readline()
        done = lab.run(*lab.accepting(*TCP, "--hosts", "h1=198.19.0.1:7471,h9=198.19.0.1:7472"))
    second.communicate(timeout=10)
    assert done.returncode == 2 and "h1 and h9 both use the address" in done.stderr


@pytest.mark.long
@pytest.mark.serial
@pytest.mark.parametrize("spines", [4, 16])
@pytest.mark.parametrize("fault, code", FAULTS)
def test_each_kind_of_bad_uplink_is_named_and_no_host(tmp_path, spines, fault, code):
    with Lab(tmp_path, *ROUTED, "--hosts", "6", "--leaves", "3", "--spines", str(spines),
             "--fault", fault.format("leaf1/spine2")) as lab:
        answer = lab.accept(*TCP, status=1)
    assert [(each["code"], each["where"]) for each in answer["findings"]] == [
        (code, ["leaf1/spine2"])]


@pytest.mark.long
@pytest.mark.serial
@pytest.mark.parametrize("fault, code", FAULTS)
def test_between_two_leaves_a_bad_uplink_is_named_with_its_twin(tmp_path, fault, code):
    with Lab(tmp_path, *ROUTED, "--hosts", "4", "--leaves", "2", "--spines", "4",
             "--fault", fault.format("leaf1/spine2")) as lab:
        answer = lab.accept(*TCP, status=1)
    twin = [] if code == "missing_link" else ["leaf2/spine2"]
    assert causes_in(answer) == {code: ["leaf1/spine2", *twin]}


@pytest.mark.long
@pytest.mark.serial
@pytest.mark.parametrize("shape, oversubscription", [
    (["--spines", "2"], 1), (["--spines", "1"], 2), (["--spines", "2", "--uplink", "25M"], 2),
    (["--rails", "2", "--rail-only"], None), (["--rails", "2", "--leaves", "4", "--rail-only"], 1),
], ids=["1:1", "2:1", "2:1-slower-uplinks", "rail-only", "rail-only-with-spines"])
def test_a_healthy_fabric_passes_in_any_host_order(tmp_path, shape, oversubscription):
    with Lab(tmp_path, *ROUTED, "--hosts", "4", *shape) as lab:
        hosts = lab.hosts.split(",")
        for order in [(0, 1, 2, 3), (0, 2, 1, 3)]:
            answer = lab.accept(*TCP, "--hosts", ",".join(hosts[index] for index in order))
            assert answer["coverage"]["tested"] == answer["coverage"]["links"]
            assert answer["oversubscription"] == oversubscription
            assert "uplinks" not in codes_in(answer["not_tested"])
            bisection = next(each for each in answer["stages"] if each["name"] == "bisection")
            assert {len(each["via"]) for each in bisection["results"]} == {
                2 if oversubscription else 1}


@pytest.mark.long
@pytest.mark.serial
def test_silent_spines_leave_uplinks_untested_unless_counters_show_them_full(tmp_path):
    silent = ("--fault", "silent:spine1", "--fault", "silent:spine2")
    Path("waived.toml").write_text("[scope]\nuplinks = false\n")
    flags = (*TCP, "--only", "links")
    with Lab(tmp_path, *ROUTED, "--hosts", "4", "--leaves", "2", "--uplink", "25M", *silent) as lab:
        assert lab.accept(*flags)["coverage"]["uplinks_tested"] == 4
        # The kernel's hash decides whether the flows collide, and a collision is no failure.
        assert lab.run(*lab.accepting(*TCP, "--only", "bisection")).returncode in (0, 4)
        blind = ("env", "CROSSTALK_SWITCHES=", *lab.accepting(*flags))
        assert "uplinks" in codes_in(summary_of(lab.run(*blind), 4)["not_tested"])
        waived = summary_of(lab.run(*blind, "--profile", "waived.toml"))
        assert "uplinks" in codes_in(waived["not_tested"])


@pytest.mark.long
@pytest.mark.alone
@pytest.mark.parametrize("shape", [
    ["--hosts", "4", "--link", "50M"],
    ["--hosts", "64", "--leaves", "4", "--spines", "4", "--link", "5M"],
], ids=["4", "64"])
@pytest.mark.timeout(1500)
def test_the_forecast_is_within_a_quarter_of_the_real_time(tmp_path, shape):
    command = [CROSSTALK, "accept", *TCP, *LENIENT, "--roce-dscp", 26, "--tcp-dscp", "CS1",
               "--json"]
    with Lab(tmp_path, "--light", "--qos", "priority", *shape) as lab:
        began = time.monotonic()
        done = lab.run(*command, "--out", "test", timeout=600)
        seconds = time.monotonic() - began
    summary_of(done)
    # Unlike a dry run's forecast, this one knows how slow the lab's links are.
    count, unit, mebibytes = re.search(r"take about (\S+) (s|min) and (\S+) MiB",
                                       done.stderr).groups()
    size = sum(path.stat().st_size for path in Path("test").rglob("*"))
    print(f"forecast {count} {unit} and {mebibytes} MiB; real {seconds:.0f} s and {size} bytes")
    assert float(count) * {"s": 1, "min": 60}[unit] == pytest.approx(seconds, rel=0.25)
    assert size < 1.25 * float(mebibytes) * 2**20


@pytest.mark.long
@pytest.mark.alone
@pytest.mark.parametrize("spines", [4, 16])
@pytest.mark.timeout(1500)
def test_over_soft_roce_each_kind_of_bad_uplink_is_named(tmp_path, spines):
    with Lab(tmp_path, "--accel", "tcg", "--hosts", "3", "--leaves", "3", "--spines", str(spines),
             "--link", "20M", "--qos", "priority") as lab:
        for fault, code in FAULTS:
            lab.rewire("--leaves", 3, "--spines", spines, faults=[fault.format("leaf1/spine2")])
            done = lab.run(*lab.accepting(), timeout=600)
            assert causes_in(summary_of(done, 1)) == {code: ["leaf1/spine2"]}
