"""The lowest share of the ceiling among the cases of tests/line_rate, in simulated time."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from comparison import Runs
from sandbox import BUILD, run


def lowest_share(program: str, tests: str) -> Runs:
    """`tests` is a GoogleTest filter. Each test records its share as a property."""
    with TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        run([BUILD / program, f"--gtest_filter={tests}", f"--gtest_output=json:{report}"])
        suites = json.loads(report.read_text())["testsuites"]
    return Runs([min(float(test["share"]) for suite in suites for test in suite["testsuite"])], {})
