"""An edited or truncated run.db is refused with the reason; odd text stays valid in exports."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import CROSSTALK, refusal, run


@pytest.fixture
def database():
    with tarfile.open(Path(__file__).parent / "released/format-1-rails.tar.xz") as archive:
        archive.extractall()
    return Path("run/run.db")


def edit(database, statement, *values):
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        connection.execute(statement, values)


def edit_plan(database, place, value):
    edit(database, "UPDATE run SET plan = json_set(plan, ?, json(?))", place, json.dumps(value))


@pytest.mark.parametrize("place, value, words", [
    ("$.rounds", 0, "rounds = 0"),
    ("$.rounds", 99999999, "rounds = 99999999"),
    ("$.rounds", 4, "9 of the 12 phases"),
    ("$.rounds", 2**32 + 3, "rounds = 4294967299"),
    ("$.phase_ns", 0, "phase_ns = 0"),
    ("$.workloads", [], "no workload"),
    ("$.workloads[0].threads", 99999999, "threads = 99999999"),
    ("$.workloads[0].rails", 0, "rails = 0"),
    ("$.workloads[0].ranks[0].host", 77, "host 77"),
    ("$.workloads[0].kind", "replay", 'kind = "replay", which this crosstalk does not know'),
    ("$.workloads[0].op", "gather", 'op = "gather", which this crosstalk does not know'),
    ("$.workloads[1].ranks[0].carrier", 1, "carrier = 1"),
])
def test_an_edited_plan_is_refused(database, place, value, words):
    edit_plan(database, place, value)
    assert words in refusal("report", "run")


@pytest.mark.parametrize("statement, words", [
    ("DELETE FROM phases WHERE phase = 8", "8 of the 9 phases"),
    ("DELETE FROM samples WHERE phase = 0 AND rank = 0 AND number % 2", "samples of rank 0"),
    ("DELETE FROM counters WHERE phase = 0 AND rank = 1", "counters for each of its ranks"),
    ("UPDATE samples SET duration_ns = -1", "duration_ns = -1"),
])
def test_an_edited_table_is_refused(database, statement, words):
    edit(database, statement)
    assert words in refusal("report", "run", "--json")


@pytest.mark.parametrize("missing", [1, 100, 4096])
def test_a_file_that_was_cut_short_is_refused(database, missing):
    database.write_bytes(database.read_bytes()[:-missing])
    assert "copied only in part" in refusal("report", "run")


def test_every_export_is_valid_whatever_the_text(database):
    edit_plan(database, "$.name", "a\uffff")
    edit(database, "UPDATE run SET note = CAST(? AS TEXT)", b"caf\xe9 \xff")
    edit(database, "UPDATE traces SET device = CAST(? AS TEXT) WHERE on_switch", b"leaf\xe9")
    exports = ["html", "junit", "csv", "samples", "trace"]
    run(CROSSTALK, "report", "run", "--json", *(f"--{name}={name}" for name in exports))
    texts = {name: Path(name).read_bytes().decode("utf-8") for name in exports}
    assert "caf\ufffd \ufffd" in texts["html"]
    assert ElementTree.parse("junit").find("testsuite").get("name") == "a\ufffd"
