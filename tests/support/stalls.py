"""A pytest plugin that repeats a test which failed while the machine was short of CPU time.

One stall of a virtual machine rightly makes a short run inconclusive, and lowers its rates. So a
test is repeated if stall_watch.py reported something during it, or if its run was inconclusive
because the hosts limited it. No other failure is repeated. A large lab can cause both itself, so a
repetition may hide a real fault, and each one is listed among the warnings with its failure.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol
from harness import LimitedByHosts

MAX_REPETITIONS = 2
WATCH = pytest.StashKey()
REPETITIONS = pytest.StashKey()
CAUSES = pytest.StashKey()


def pytest_configure(config):
    # Linux shares the CPU between sessions, so the tests' processes cannot starve this one.
    watch = subprocess.Popen([sys.executable, Path(__file__).with_name("stall_watch.py")],
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
    os.set_blocking(watch.stdout.fileno(), False)
    config.stash[WATCH] = watch


def pytest_unconfigure(config):
    with config.stash[WATCH] as watch:
        watch.kill()


def new_stalls(config):
    return (config.stash[WATCH].stdout.read() or b"").decode().splitlines()


def pytest_runtest_makereport(item, call):
    if call.excinfo and call.excinfo.errisinstance(LimitedByHosts):
        item.stash[CAUSES].append("its hosts limited a run")


def pytest_runtest_protocol(item, nextitem):
    new_stalls(item.config)  # Discards those from before the test.
    causes = item.stash[CAUSES] = []
    reports = runtestprotocol(item, log=False, nextitem=nextitem)
    causes += new_stalls(item.config)
    failures = [report.longreprtext for report in reports if report.failed]
    repetitions = item.stash.get(REPETITIONS, 0)
    if failures and causes and repetitions < MAX_REPETITIONS:
        item.warn(pytest.PytestWarning(
            f"Repeated, because try {repetitions + 1} failed when {causes[0]}:\n"
            + "\n".join(failures[0].splitlines()[-10:])))
        item.stash[REPETITIONS] = repetitions + 1
        item.session._setupstate.teardown_exact(None)  # Shared labs and runs are made afresh.
        return item.ihook.pytest_runtest_protocol(item=item, nextitem=nextitem)

    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True
