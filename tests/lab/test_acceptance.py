"""`crosstalk accept` against known faults: over TCP in namespaces, and over RDMA in guests."""

import csv
import json
import signal
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import CROSSTALK, LENIENT, Lab, causes_in, read_until, run, summary_of, wait_until

pytestmark = pytest.mark.alone

TCP = ("--transport", "tcp", *LENIENT)
STAGES = ["doctor", "links", "bisection", "incast", "sweep", "interference"]
FAULTS = [("slow-link:h3:50%", "slow_link", "h3"), ("loss:h2:1%", "loss", "h2")]


def verdicts_of(answer):
    return {stage["name"]: stage["verdict"] for stage in answer["stages"]}


@pytest.mark.long
def test_a_healthy_fabric_passes_even_if_interrupted_and_resumed(lossless, browser):
    lossless.set_fabric("pfc-isolated", "--weights", "50:50")
    process = lossless.start(*lossless.accepting(*TCP, "--out", "test"))
    assert read_until(process.stderr, "\n").startswith("Testing 3 NICs on 3 hosts will take about")
    read_until(process.stderr, "sweep [2/2]")
    wait_until(lambda: len(list(Path("test").glob("sweep-*/run.db"))) == 2)
    process.inner.send_signal(signal.SIGINT)
    output, errors = process.communicate(timeout=30)
    assert (process.returncode, json.loads(output)["verdict"]) == (130, "inconclusive")
    assert "--resume test" in errors
    browser.open("test/report.html")
    assert browser.text(".verdict").startswith("PARTIAL")

    assert "give the same flags" in lossless.run(
        *lossless.accepting(*TCP, "--resume", "test", "--only", "pairs")).stderr
    kept = Path("test/links-001/flows.json").read_bytes()
    answer = lossless.accept(*TCP, "--resume", "test")
    assert verdicts_of(answer) == dict.fromkeys(STAGES, "pass") and answer["findings"] == []
    assert Path("test/links-001/flows.json").read_bytes() == kept
    assert not Path("test/links-001-try2").exists()
    assert "Counters show RoCE's class in priority 3, and TCP's in priority 0" in answer["classes"]
    assert answer["stages"][-1]["results"][0]["value"] == pytest.approx(0.5, abs=0.1)
    assert answer["stages"][-1]["results"][0]["tcp_share"] == pytest.approx(0.5, abs=0.1)
    assert answer["remarks"] == []
    assert "has finished" in lossless.run(*lossless.accepting(*TCP, "--resume", "test")).stderr
    assert summary_of(run(CROSSTALK, "report", "test", "--json")) == answer
    assert browser.open("test/report.html")[-1] == "lines"
    assert browser.text(".verdict").startswith("PASS")


@pytest.mark.parametrize("fault, code, host", FAULTS)
def test_a_bad_link_fails_its_own_host_and_names_its_port(lossless, browser, fault, code, host):
    lossless.set_fabric("pfc-isolated", faults=[fault])
    Path("cables.csv").write_text("host,switch,port\nh1,a,1\nh2,<b>leaf,2\nh3,<b>leaf,3\n")
    answer = lossless.accept(*TCP, "--only", "pairs,bisection", "--cabling", "cables.csv",
                             "--out", "test", status=1)
    assert causes_in(answer) == {code: [host]}
    assert f"{host} is on <b>leaf port {host[1]}" in answer["findings"][0]["advice"]
    assert verdicts_of(answer) == dict(pairs="fail", bisection="pass")
    assert {"stages", "rdma"} <= {gap["code"] for gap in answer["not_tested"]}
    runs = {path.parent.name: json.loads(path.read_text())
            for path in Path("test").glob("*/summary.json")}
    assert {text for each in runs.values() for text in each["warnings"]} <= set(answer["warnings"])
    for result in answer["stages"][0]["results"]:
        if result["verdict"] == "fail":
            first, second = (runs[each["run"]] for each in result["tries"])
            assert (first["seed"], list(first["workloads"])) == (
                second["seed"], list(second["workloads"]))

    browser.open("test/report.html")
    assert f" at {host}." in browser.text(".verdict") and browser.all("b") == []
    # The map of pairs has four marks. The drawing has one for a link that counted errors.
    marks = sum(text.startswith("✕") for text in browser.texts("svg text"))
    assert marks == 4 + (code == "loss")
    assert run(CROSSTALK, "report", "test", "--junit", "x", "--csv", "c").returncode == 1
    assert ElementTree.parse("x").find("*/testcase/failure/..").get("name") == "pairs"
    failed = [row["nics"] for row in csv.DictReader(Path("c").open()) if row["verdict"] == "fail"]
    assert len(failed) == 2 and all(host in nics for nics in failed)


@pytest.mark.long
def test_one_queue_for_both_classes_fails_and_fixing_it_compares_as_better(lossless, browser):
    flags = (*TCP, "--only", "interference")
    assert "shared_queue" in causes_in(lossless.accept(*flags, "--out", "before", status=1))
    lossless.set_fabric("pfc-isolated")
    strict = lossless.accept(*flags, "--out", "after")
    assert "switch_queues" not in [gap["code"] for gap in strict["not_tested"]]
    assert "TCP's class is starved" in strict["remarks"][0]
    Path("fair.toml").write_text('[limits]\ntcp_share = "5%"\n')
    assert causes_in(lossless.accept("--transport", "tcp", "--only", "interference", "--profile",
                                     "fair.toml", status=1)) == {"starved_class": ["h1"]}
    answer = summary_of(run(CROSSTALK, "compare", "before", "after", "--json", "--html", "c.html"))
    assert answer["verdict"] == "better" and "No longer found: shared_queue" in answer["reason"]
    browser.open("c.html")
    assert browser.text(".verdict").startswith("BETTER")


@pytest.mark.long
@pytest.mark.parametrize("engine", ["kernel", "dpdk"])
def test_a_shared_queue_fails_without_any_counters(lossless, engine):
    Path("engine.toml").write_text(f'[load]\nengine = "{engine}"\n')
    command = lossless.accepting("--transport", "tcp", "--only", "interference",
                                 "--profile", "engine.toml")
    answer = summary_of(lossless.run("env", "CROSSTALK_SWITCHES=", *command), 1)
    assert causes_in(answer) == {"shared_queue": ["h1"]}


@pytest.mark.parametrize("flags, remedy", [
    ([], "--transport tcp"), (TCP, "give --roce-dscp"), ([*TCP, "--roce-dscp", 26], "--tcp-dscp"),
])
def test_it_guesses_neither_transport_nor_class(light, flags, remedy):
    done = light.run(CROSSTALK, "accept", *flags)
    assert done.returncode == 2 and remedy in done.stderr and not Path("runs").exists()


def test_a_host_that_dies_is_set_aside_only_with_keep_going(light):
    command = light.accepting(*TCP, "--only", "pairs,sweep")
    process = light.start(*command, "--keep-going")
    read_until(process.stderr, "pairs [1/6]")
    wait_until(lambda: light.bytes_through_switch() > 1_000_000)
    light.agent_of("h3").kill()
    answer = json.loads(process.communicate(timeout=90)[0])
    assert (process.returncode, answer["complete"]) == (1, True)
    assert causes_in(answer) == {"unreachable": ["h3"]}
    assert {tuple(result["nics"]) for stage in answer["stages"] for result in stage["results"]
            if result["verdict"] == "pass"} == {("h1", "h2")}

    done = light.run(*command)
    assert done.returncode == 2 and "h3: cannot reach" in done.stderr
    assert "--keep-going" in done.stderr


@pytest.mark.long
def test_each_rail_is_loaded_through_its_own_dpdk_port(tmp_path):
    profile = tmp_path / "dpdk.toml"
    profile.write_text(TCP[-1].read_text() + 'engine = "dpdk"\n')
    with Lab(tmp_path, "--light", "--rails", "2", "--qos", "pfc-isolated",
             "--weights", "50:50") as lab:
        answer = lab.accept("--transport", "tcp", "--profile", profile, "--only", "interference")
        sent = [sum(lab.received_by(f"h{host}-dpdk{rail}")["bytes"] for host in (1, 2, 3))
                for rail in (0, 1)]
    assert verdicts_of(answer) == {"interference": "pass"}
    assert min(sent) > 1_000_000


@pytest.mark.long
def test_each_of_two_rails_is_tested_and_soaked(tmp_path):
    with Lab(tmp_path, "--light", "--link", "50M", "--rails", "2", "--qos", "pfc-isolated",
             "--fault", "slow-link:h2/eth1:50%") as lab:
        answer = lab.accept(*TCP, "--soak", "5s", status=1)
    assert causes_in(answer) == {"slow_link": ["h2/eth1"]} and len(answer["nics"]) == 6
    assert [len(ring["nics"]) for ring in answer["stages"][-1]["results"]] == [3, 2]
    assert verdicts_of(answer)["soak"] == "pass"


@pytest.mark.long
def test_over_rdma_healthy_queues_pass_and_each_bad_link_is_named(tmp_path):
    with Lab(tmp_path, "--accel", "tcg", "--qos", "pfc-isolated") as lab:
        for weights in ([], ["--weights", "50:50"]):
            lab.set_fabric("pfc-isolated", *weights)
            assert verdicts_of(lab.accept(*LENIENT)) == dict.fromkeys(STAGES, "pass")
        for fault, code, host in FAULTS:
            lab.set_fabric("pfc-isolated", faults=[fault])
            answer = lab.accept(*LENIENT, status=1)
            assert causes_in(answer) == {code: [host]}
