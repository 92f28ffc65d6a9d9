"""Opens every kind of page, whole and partial, in two browsers and at two widths.

The pictures are left in pytest's temporary folder, for a person to look at.
"""

import signal
from pathlib import Path

import pytest
from firefox import Firefox
from harness import BUILD, CROSSTALK, EXAMPLES, Lab, overrides, read_until, run

pytestmark = [pytest.mark.long, pytest.mark.timeout(1500)]

BOTH = Path(__file__).parent / "both.toml"
CHECKS = 'checks=["training.slowdown.mean<=1.3", "training.together.time_us.mean<=30000"]'
TCP = ("--transport", "tcp")
PAGES = [f"{name}/report.html" for name in (
    "run", "run-partial", "matrix", "matrix-partial", "accept", "accept-partial",
    "accept/links-001",
)] + [f"{name}.html" for name in (
    "sweep", "sweep-partial", "compare", "compare-partial", "compare-three", "compare-accept",
    "trend", "trend-partial", "trend-accept", "run-256",
)]


def interrupt(lab, command, after, stream="stderr"):
    process = lab.start(*command)
    read_until(getattr(process, stream), after)
    process.inner.send_signal(signal.SIGINT)
    process.communicate(timeout=60)


def make_small_pages(lab):
    def scenario(folder):
        return lab.scenario(BOTH, CHECKS, "etl.every=300ms", flags=["--out", folder])

    for night in range(4):
        lab.run(*scenario(f"night-{night}"))
    lab.set_fabric("pfc", faults=["slow-link:h2:50%"])
    lab.run(*scenario("run"))
    lab.run(*lab.accepting(*TCP, "--out", "accept"))
    lab.set_fabric("pfc-isolated", "--weights", "80:20")
    lab.run(*scenario("weighted"))
    lab.run(*lab.accepting(*TCP, "--out", "repaired"))
    interrupt(lab, scenario("run-partial"), "[5/")
    interrupt(lab, lab.accepting(*TCP, "--out", "accept-partial"), "bisection")

    matrix = [CROSSTALK, "matrix", BOTH, "--vary", "etl.burst=128KiB,1MiB", "--vary",
              "etl.from=h2,h[2-3]", *overrides([CHECKS, "etl.every=300ms", "etl.to=h1"]), "--out"]
    lab.run(*matrix, "matrix")
    interrupt(lab, [*matrix, "matrix-partial"], "[3/12]")
    sweep = [CROSSTALK, "sweep", *TCP, "-b", 8, "-e", "1M", "-f", 4, "--html"]
    lab.run(*sweep, "sweep.html")
    interrupt(lab, [*sweep, "sweep-partial.html"], " 2048 ", "stdout")

    nights = [f"night-{night}" for night in range(4)]
    for page, command in {
        "compare": ["compare", "night-0", "weighted"],
        "compare-partial": ["compare", "run", "run-partial"],
        "compare-three": ["compare", "night-0", "run", "weighted"],
        "compare-accept": ["compare", "accept", "repaired"],
        "trend": ["trend", *nights, "run"],
        "trend-partial": ["trend", *nights, "run-partial"],
        "trend-accept": ["trend", "accept", "repaired"],
    }.items():
        lab.run(CROSSTALK, *command, "--html", f"{page}.html")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    with Lab(folder, "--light", "--link", "100M", "--qos", "pfc") as lab:
        make_small_pages(lab)
    run(BUILD / "simulated-run", folder / "simulated.db", 100_000)
    run(CROSSTALK, "report", folder / "simulated.db", "--html", folder / "run-256.html")
    return folder


@pytest.fixture(scope="module")
def folder_made_alone(tmp_path_factory):
    """A busy CPU would end the budget's search at once, and 64 hosts take all of the CPU."""
    folder = tmp_path_factory.mktemp("pages")
    with Lab(folder, "--light", "--link", "100M", "--qos", "pfc") as lab:
        lab.set_fabric("pfc-isolated", "--weights", "80:20")
        budget = [CROSSTALK, "budget", EXAMPLES / "budget.toml", "--resolution", "25%", "--out"]
        lab.run(*budget, "budget")
        interrupt(lab, [*budget, "budget-partial"], "Run 2:")
    with Lab(folder, "--light", "--hosts", "64", "--leaves", "4", "--spines", "4", "--link", "10M",
             "--fault", "slow-link:leaf1/spine2:10%") as lab:
        lab.run(*lab.accepting(*TCP, "--only", "links", "--out", "accept-64"), timeout=600)
        lab.run(*lab.scenario(BOTH, "plan.rounds=1", "plan.phase=2s", "etl.burst=64KiB",
                              "training.size=64KiB", flags=["--out", "run-64"]))
    return folder


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with Firefox(tmp_path_factory.mktemp("firefox") / "profile") as opened:
        yield opened


def assert_readable(page, browser, firefox):
    for width, scheme in ((390, "dark"), (1280, "light")):
        browser.open(page, width, scheme)
        browser.save_picture(f"chromium-{width}.png")
        firefox.open(page, width)
        firefox.save_picture(f"firefox-{width}.png")
    browser.print_to("page.pdf")
    if "partial" in page.name or "partial" in page.parent.name:
        assert browser.text(".verdict").startswith(("PARTIAL", "INCONCLUSIVE"))


@pytest.mark.parametrize("page", PAGES)
def test_a_page_is_readable_in_both_browsers(folder, browser, firefox, page):
    assert_readable(folder / page, browser, firefox)


@pytest.mark.alone
@pytest.mark.parametrize("name", ["budget", "budget-partial", "accept-64", "run-64"])
def test_so_are_the_pages_of_a_budget_and_of_64_hosts(folder_made_alone, browser, firefox, name):
    assert_readable(folder_made_alone / name / "report.html", browser, firefox)
