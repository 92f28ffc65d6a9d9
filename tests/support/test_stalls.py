"""Only a test that fails while the machine is short of CPU time is repeated."""

import os
import sys
from pathlib import Path

import pytest
from harness import run

# Suspending the program that watches for stalls has the same effect on it as a stall.
FAILING_TEST = """
import time
import psutil
import pytest

attempts = []

@pytest.fixture(scope="module")
def shared():
    print("[set up]")

def test_it(shared):
    attempts.append(1)
    if {stalls}:
        (watch,) = psutil.Process().children()
        while watch.num_threads() == 1:
            time.sleep(0.01)
        time.sleep(0.3)
        watch.suspend()
        time.sleep(0.1)
        watch.resume()
        time.sleep(0.3)
    assert len(attempts) > {failures}
"""
INCONCLUSIVE_RUN = """
import json
from subprocess import CompletedProcess
from harness import summary_of

def test_it():
    print("[set up]")
    summary_of(CompletedProcess([], 4, json.dumps({{"findings": [{{"code": "{code}"}}]}}), ""))
"""


def assert_attempts(test, attempts, status):
    Path("test_it.py").write_text(test)
    done = run(sys.executable, "-m", "pytest", "-p", "stalls", "-s", "--tb=no", "test_it.py",
               env={"PATH": os.environ["PATH"], "PYTHONPATH": str(Path(__file__).parent)})
    assert (done.stdout.count("[set up]"), done.returncode) == (attempts, status), done.stdout
    assert done.stdout.count("Repeated, because") == attempts - 1


@pytest.mark.parametrize("stalls, failures, attempts, status", [
    (False, 1, 1, 1), (True, 0, 1, 0), (True, 1, 2, 0), (True, 9, 3, 1),
])
def test_a_failure_is_repeated_only_after_a_stall(stalls, failures, attempts, status):
    assert_attempts(FAILING_TEST.format(stalls=stalls, failures=failures), attempts, status)


@pytest.mark.parametrize("code, attempts", [("generator_limited", 3), ("overloaded", 1)])
def test_an_inconclusive_run_is_repeated_only_if_its_hosts_limited_it(code, attempts):
    assert_attempts(INCONCLUSIVE_RUN.format(code=code), attempts, status=1)
