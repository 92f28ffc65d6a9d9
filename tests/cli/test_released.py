"""What a release offered, and the runs that it stored, work in every later one.

Add to released/, and change nothing there unless it holds a wrong result.
"""

import json
import re
import tarfile
from pathlib import Path

import pytest
from harness import BUILD, CROSSTALK, refusal, run

RELEASED = Path(__file__).parent / "released"
INTERFACES = [json.loads(path.read_text()) for path in sorted(RELEASED.glob("interface*.json"))]
STATUS_OF_VERDICT = {"pass": 0, "none": 0, "fail": 1, "inconclusive": 4}


def promised(kind):
    """Maps each command or table to the names that any release gave it."""
    names = {}
    for interface in INTERFACES:
        for place, words in interface[kind].items():
            names.setdefault(place, set()).update(words.split())
    return names


@pytest.mark.parametrize("command", promised("flags"))
def test_every_flag_is_still_offered(command):
    program, *words = command.split()
    offered = re.findall(r"--?\w[\w-]*", run(BUILD / program, *words, "--help").stdout)
    assert promised("flags")[command] <= set(offered)


@pytest.mark.parametrize("table", promised("keys"))
def test_every_scenario_key_is_still_known(table):
    def is_unknown(key):
        Path("s.toml").write_text(f"{table}\n{key} = 1\n")
        return "unknown key" in refusal("run", "s.toml", "--dry-run")

    assert list(filter(is_unknown, [*promised("keys")[table], "misspelt"])) == ["misspelt"]


def assert_holds(now, then, place=""):
    """Fields may be added, and sentences reworded."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{place}.{key}"
            assert_holds(now[key], value, f"{place}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), place
        for index, value in enumerate(then):
            assert_holds(now[index], value, f"{place}.{index}")
    elif isinstance(then, str) and then.count(" ") > 4:
        assert isinstance(now, str) and now, place
    else:
        assert now == (pytest.approx(then) if isinstance(then, float) else then), place


def contents_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("archive", sorted(RELEASED.glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_stored_run_opens_whole_and_is_left_as_it_was(archive):
    with tarfile.open(archive) as opened:
        opened.extractall()
    folder = Path("run")
    stored = contents_of(folder)
    (result,) = folder.glob("*.json")
    then = json.loads(result.read_text())
    status = STATUS_OF_VERDICT[then["verdict"]]

    done = run(CROSSTALK, "report", folder, "--json")
    assert done.returncode == status, done.stderr
    assert_holds(json.loads(done.stdout), then)
    if "workloads" in then:
        named, exports = "training", ["html", "csv", "junit", "samples", "trace"]
    else:
        named, exports = then["stages"][-1]["name"], ["html", "csv", "junit"]
    for export in exports:
        done = run(CROSSTALK, "report", folder, f"--{export}", "-")
        assert done.returncode == status and named in done.stdout, done.stderr
    compared = run(CROSSTALK, "compare", folder, folder)
    assert compared.returncode in (0, 4) and "Before: " in compared.stdout, compared.stderr
    assert contents_of(folder) == stored
