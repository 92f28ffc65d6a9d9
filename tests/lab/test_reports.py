"""Pages, exports and comparisons, of runs that the tests share."""

import csv
import json
import re
import shlex
import shutil
import signal
import sqlite3
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import (BUILD, CROSSTALK, CROSSTALK_LAB, SUMMARY_SCHEMA, Lab, read_until, refusal, run,
                     summary_of)

BOTH = Path(__file__).parent / "both.toml"
NAME = '=1+1</script><b>"x",\'&amp;'
SETTINGS = (f"name={NAME}", "checks=training.slowdown.mean<=1.3", "plan.rounds=4")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Two stored runs: one with a shared queue, and one with priority queues."""
    folder = tmp_path_factory.mktemp("reports")
    with Lab(folder, "--light", "--link", "100M") as lab:
        for qos, status in (("none", 1), ("priority", 0)):
            lab.check(CROSSTALK_LAB, "qos", qos)
            (folder / "leaf.cfg").write_text(f"interface swp1\n  queues {qos} <b>\n")
            lab.measure(BOTH, *SETTINGS, "etl.burst=128KiB", status=status,
                        flags=["--out", qos, "--attach", "leaf.cfg", "--note", f"<b>{qos}"])
    return folder / "none", folder / "priority"


def summary_in(folder):
    return json.loads((folder / "summary.json").read_text())


def export(folder, flag):
    done = run(CROSSTALK, "report", folder, flag, "-")
    assert done.returncode in (0, 1), done.stderr
    return done.stdout


def seconds_shown(browser):
    ticks = [float(text.removesuffix(" s")) for text in browser.texts(".axis.time text")]
    return ticks[-1] - ticks[0]


@pytest.mark.alone
def test_a_runs_page_has_its_verdict_first_and_the_summarys_figures(runs, browser):
    charts = ["lines", "lines", "timeline", "heat", "fabric", "fabric", "fabric"]
    assert browser.open(runs[0] / "report.html") == charts
    training = summary_in(runs[0])["workloads"]["training"]
    verdict = browser.text(".verdict")
    assert verdict.startswith("FAIL\n")
    assert "\nThe check “training.slowdown.mean<=1.3” failed" in verdict
    assert f"training took {training['slowdown']['mean']['value']:.2f}× as long" in verdict
    for phase in ("alone", "together"):
        assert f"{training[phase]['time_us']['mean'] / 1000:#.3g} ms" in browser.texts("td")
    assert "emulated" in browser.text(".notice")
    assert (browser.text("h1"), browser.driver.title, browser.all("b")) == (NAME, NAME, [])
    assert shlex.split(browser.text("pre"))[:3] == ["crosstalk", "run", str(BOTH)]
    assert f"name={NAME}" in shlex.split(browser.text("pre"))


@pytest.mark.alone
def test_the_timeline_zooms(runs, browser):
    browser.open(runs[0] / "report.html")
    whole = seconds_shown(browser)
    browser.drag_across(".brush .background", 60)
    near = seconds_shown(browser)
    assert near < whole / 5
    browser.click("Zoom in")
    assert seconds_shown(browser) < near
    browser.click("Whole run")
    assert seconds_shown(browser) == whole
    assert browser.all(".bursts")
    cell_label = browser.all("[data-chart=heat] text[style*=fill]")[0]
    tooltip = browser.hover_over(cell_label)
    assert "×" in tooltip and tooltip.endswith(f": {cell_label.text}")
    browser.check_console()


@pytest.mark.alone
def test_priority_queues_are_better_and_the_shuffle_pays(runs, browser):
    answer = summary_of(run(CROSSTALK, "compare", *runs, "--json", "--html", "page.html"))
    figures = {(each["workload"], each["figure"]): each for each in answer["figures"]}
    assert answer["verdict"] == "better"
    assert figures["training", "together.time_us.mean"]["ratio"]["high"] < 0.9
    assert figures["etl", "together.time_us.mean"]["ratio"]["value"] > 1.5
    assert answer["attachments"][0]["diff"][-2:] == ["-  queues none <b>", "+  queues priority <b>"]

    assert browser.open("page.html") == ["changes", "lines", "lines"]
    assert browser.text(".verdict").startswith("TRADE-OFF\n")
    assert answer["headline"].startswith("trade-off: better for training, but worse for etl")
    assert "\netl: the " in browser.text(".verdict") and browser.all("b") == []
    assert browser.texts(".added") == ["+  queues priority <b>"]

    backwards = run(CROSSTALK, "compare", *reversed(runs))
    assert backwards.returncode == 1 and "but worse for training" in backwards.stdout


@pytest.mark.alone
def test_more_than_two_runs_give_a_table_and_a_trend(runs, browser):
    done = run(CROSSTALK, "compare", *runs, runs[0], "--json", "--html", "page.html")
    answer = json.loads(done.stdout)
    with_priority, with_itself = (each["verdict"] for each in answer["comparisons"])
    assert with_priority == "better"
    # A run is shown to be the same as itself only if its rounds varied little.
    assert (with_itself, done.returncode) in [("same", 0), ("inconclusive", 4)]
    assert [each["verdict"] for each in answer["cells"]] == ["fail", "pass", "fail"]
    assert "scatter" in browser.open("page.html", 390)

    Path("latest").symlink_to(runs[1])
    done = run(CROSSTALK, "trend", "latest", *runs, "--json", "--html", "trend.html")
    assert [each["note"] for each in json.loads(done.stdout)["runs"]] == ["<b>none", "<b>priority"]
    assert browser.open("trend.html", 390) and browser.all("b") == []


@pytest.mark.alone
def test_openmetrics_has_the_verdict_and_replaces_only_its_own_file(runs):
    for folder, verdict in zip(runs, ("fail", "pass")):
        run(CROSSTALK, "report", folder, "--openmetrics", "crosstalk.prom")
        text = Path("crosstalk.prom").read_text()
        assert re.findall(r'(?m)^crosstalk_verdict.*verdict="(\w+)"\} 1$', text) == [verdict]
    value = re.search(r'crosstalk_slowdown_ratio.*"training",statistic="mean"\} (.*)', text)[1]
    assert float(value) == summary_in(runs[1])["workloads"]["training"]["slowdown"]["mean"]["value"]
    Path("mine").write_text("kept")
    assert "another name" in refusal("report", runs[0], "--openmetrics", "mine")


@pytest.mark.alone
def test_junit_has_a_case_for_each_check(runs):
    (suite,) = ElementTree.fromstring(export(runs[0], "--junit"))
    assert (suite.get("name"), suite.get("failures"), suite.get("errors")) == (NAME, "1", "0")
    assert suite.find("testcase/failure/..").get("name") == "training.slowdown.mean<=1.3"


@pytest.mark.alone
def test_csv_has_the_summarys_figures_and_no_formula(runs):
    rows = list(csv.DictReader(export(runs[0], "--csv").splitlines()))
    assert {(row["run"], row["started_at"]) for row in rows} == {
        ("'" + NAME, summary_in(runs[0])["started_at"])}
    row = next(row for row in rows if row["figure"] == "slowdown.mean")
    slowdown = summary_in(runs[0])["workloads"]["training"]["slowdown"]["mean"]
    assert {key: float(row[key]) for key in slowdown} == slowdown


@pytest.mark.alone
def test_the_trace_and_the_samples_hold_every_sample(runs):
    count, total = sqlite3.connect(runs[0] / "run.db").execute(
        "SELECT count(*), sum(duration_ns) FROM samples").fetchone()
    rows = list(csv.DictReader(export(runs[0], "--samples").splitlines()))
    assert (len(rows), sum(int(row["duration_ns"]) for row in rows)) == (count, total)

    trace = json.loads(export(runs[0], "--trace"))
    assert trace["otherData"]["name"] == NAME
    events = trace["traceEvents"]
    iterations = [event for event in events if event["name"] == "iteration"]
    begun, ended = ([event["id"] for event in events if event["ph"] == kind] for kind in "be")
    assert len(iterations) + len(set(begun)) == count and begun == ended
    # Perfetto drops a slice that overlaps another of its thread.
    for one, following in zip(iterations, iterations[1:]):
        assert one["tid"] != following["tid"] or one["ts"] + one["dur"] < following["ts"] + 0.001


def test_the_program_prints_the_schema_that_every_summary_is_held_to():
    assert json.loads(run(CROSSTALK, "schema").stdout) == SUMMARY_SCHEMA


@pytest.mark.alone
@pytest.mark.parametrize("harm, words", [
    ("PRAGMA user_version = 99", "upgrade it"),
    ("DELETE FROM samples WHERE phase = 1", "damaged"),
    ("UPDATE counters SET rank = rank + 70", "damaged"),
    ("UPDATE phases SET workload = 9", "damaged"),
    ("UPDATE run SET plan = '{'", "damaged"),
    (None, "damaged"),
])
def test_a_damaged_or_newer_run_is_refused_and_left_untouched(runs, harm, words):
    Path("copy").mkdir()
    database = Path(shutil.copy(runs[0] / "run.db", "copy"))
    if harm:
        sqlite3.connect(database, isolation_level=None).execute(harm)
    else:
        database.write_bytes(database.read_bytes()[:40_000])
    before = database.read_bytes()
    assert words in refusal("report", "copy", "--html", "page.html")
    assert words in refusal("compare", runs[1], "copy")
    assert database.read_bytes() == before and list(Path().rglob("*.*")) == [database]


@pytest.mark.alone
def test_no_export_overwrites_a_file(runs):
    Path("mine").write_text("kept")
    assert "choose another name" in refusal("report", runs[0], "--csv", "new", "--junit", "mine")
    assert [path.read_text() for path in Path().iterdir()] == ["kept"]


def test_a_run_serves_live_metrics_and_if_interrupted_its_page_says_partial(light, browser):
    process = light.start(*light.scenario(
        BOTH, "plan.rounds=20", flags=["--out", "cut", "--metrics", "127.0.0.1:9471"]
    ))
    read_until(process.stderr, "[4/60]")
    metrics = light.check(sys.executable, "-c", """from urllib.request import urlopen
print(urlopen("http://127.0.0.1:9471/metrics", timeout=10).read().decode(), end="")""")
    process.inner.send_signal(signal.SIGINT)
    process.communicate(timeout=30)
    phases = int(re.search(r"^crosstalk_phases_total (\d+)$", metrics, re.M)[1])
    assert phases >= 4
    seconds = re.search(r'\{workload="training",phase="alone",statistic="mean"\} (.*)', metrics)[1]
    (stored_ns,), = sqlite3.connect("cut/run.db").execute("""
        SELECT avg(slowest) FROM (SELECT max(duration_ns) AS slowest FROM samples
        WHERE phase = (SELECT max(phase) FROM phases WHERE workload = 0 AND phase < ?)
        GROUP BY number)""", [phases])
    assert float(seconds) == pytest.approx(stored_ns / 1e9, rel=1e-4)
    seconds_at_link_rate = 256 * 1024 * 4 / 3 * 8 / 94e6
    assert float(seconds) > 0.6 * seconds_at_link_rate
    assert metrics.endswith("# EOF\n")

    browser.open("cut/report.html")
    assert browser.text(".verdict").startswith("PARTIAL\nThe run did not finish")


@pytest.mark.parametrize("samples", [
    300_000, pytest.param(10_000_000, marks=[pytest.mark.long, pytest.mark.alone]),
])
def test_the_page_of_256_nics_is_small_and_names_the_slow_one(browser, samples):
    assert run(BUILD / "simulated-run", "run.db", samples).returncode == 0
    assert run(CROSSTALK, "report", "run.db", "--html", "page.html").returncode == 0
    assert Path("page.html").stat().st_size < 2_000_000
    assert browser.open("page.html") == ["lines", "lines", "timeline", "heat"]
    assert "gpu18/eth5 etl together" in browser.text()
    assert "time stopped by PFC pauses, on the worst port" in browser.texts("svg text")
