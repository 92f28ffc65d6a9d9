"""Reading a run in progress does not disturb it, and what it leaves opens anywhere."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from harness import CROSSTALK, read_until, summary_of

RING = Path(__file__).parent / "ring.toml"
SHORT = ["plan.warmup=0s", "plan.phase=50ms"]


def read_only_report(lab, folder, status):
    lab.check("mount", "--bind", "-o", "ro", folder, folder)
    return summary_of(lab.run(CROSSTALK, "report", folder, "--json"), status)


def open_query(folder):
    reader = sqlite3.connect(f"file:{folder}/run.db?mode=ro", uri=True)
    rows = reader.execute("SELECT * FROM timeline")
    assert rows.fetchone()
    return reader, rows


def test_a_query_left_open_does_not_break_a_run(light):
    process = light.start(*light.scenario(RING, *SHORT, "plan.rounds=12", flags=["--out", "live"]))
    read_until(process.stderr, "[2/12]")
    reader, rows = open_query("live")
    with closing(reader):
        assert reader.execute("SELECT state FROM run").fetchone() == ("running",)
        errors = process.communicate(timeout=60)[1]
        assert process.returncode == 0, errors
        assert rows.fetchall()
    assert [path.name for path in Path("live").glob("run.db*")] == ["run.db"]
    assert read_only_report(light, "live", 0)["phases_finished"] == 12


def test_a_killed_run_opens_whole_from_a_read_only_folder(light):
    process = light.start(*light.scenario(RING, *SHORT, "plan.rounds=99", flags=["--out", "cut"]))
    read_until(process.stderr, "[2/99]")
    reader, _rows = open_query("cut")
    with closing(reader):
        read_until(process.stderr, "[5/99]")  # The reader keeps the later phases in the log.
        process.inner.kill()
        process.communicate(timeout=10)
    assert read_only_report(light, "cut", 3)["phases_finished"] >= 4


def test_a_killed_runs_file_opens_without_its_log(light):
    process = light.start(*light.scenario(RING, *SHORT, "plan.rounds=99", flags=["--out", "cut"]))
    read_until(process.stderr, "[3/99]")
    process.inner.kill()
    process.communicate(timeout=10)
    Path("copy ?#%").mkdir()
    shutil.copy("cut/run.db", "copy ?#%")
    assert read_only_report(light, "copy ?#%", 3)["phases_finished"] >= 2
