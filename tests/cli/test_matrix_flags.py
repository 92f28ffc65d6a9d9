"""What `matrix` plans and refuses, before it runs any command."""

from pathlib import Path

import pytest
from harness import CROSSTALK, EXAMPLES, refusal, run, summary_of

MATRIX = ["matrix", EXAMPLES / "tcp-only.toml", "--dry-run"]


def test_a_dry_run_lists_every_combination_and_runs_no_command():
    done = run(CROSSTALK, *MATRIX, "--json", "--fabric", "a=touch x", "--fabric", "b=X=1 touch x",
               "--restore", "touch x", "--vary", "etl.dscp=26, CS1", "--vary", "etl.skew=1,2")
    assert [(cell["fabric"], *cell["set"].values()) for cell in summary_of(done)["cells"]] == [
        (fabric, dscp, skew) for fabric in "ab" for dscp in ("26", "CS1") for skew in "12"]
    assert "That will take about" in done.stderr and list(Path().iterdir()) == []


@pytest.mark.parametrize("flags, words", [
    ([], "needs 2 to 100 settings"),
    (["--vary", "etl.dscp"], "a name and a value"),
    (["--vary", "etl.dscp=26,,8"], "is empty"),
    (["--vary", "etl.dscp=26,26"], "is repeated"),
    (["--vary", "etl.dscp=26,99"], "99"),
    (["--vary", "etl.dcsp=26,8"], "dcsp"),
    (["--vary", "etl.dscp=26,8", "--set", "etl.dscp=0"], "also gives this key"),
    (["--fabric", "a=true", "--fabric", "a=false"], "two are named"),
    (["--fabric", "apply --weights=80", "--fabric", "b=true"], "has a space"),
    (["--vary", "etl.dscp=26,8", "--set", "plan.rounds=3", "--set", "plan.rounds=4"], "two values"),
    ([f"--vary=etl.{key}=1,2,3,4,5" for key in ("dscp", "skew", "connections")], "over 100"),
])
def test_a_mistake_is_refused_with_its_cause(flags, words):
    assert words in refusal(*MATRIX, *flags)
