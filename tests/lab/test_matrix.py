"""`crosstalk matrix`: its commands, what it keeps when stopped, and the choice that it shows."""

import json
import signal
from pathlib import Path

import jsonschema
import pytest
from harness import (CROSSTALK, CROSSTALK_LAB, EXAMPLES, SUMMARY_SCHEMA, Lab, overrides, read_until,
                     run, summary_of, wait_until)

BOTH = Path(__file__).parent / "both.toml"
BRIEF = overrides(["plan.rounds=2", "plan.phase=200ms", "plan.warmup=50ms", "etl.burst=64KiB"])
MATRIX = [CROSSTALK, "matrix", BOTH, "--json", "--restore", "echo restored >>log", *BRIEF]


def fabrics(**commands):
    return [word for name, command in commands.items()
            for word in ("--fabric", f"{name}=echo {name} >>log; {command}")]


def log():
    return Path("log").read_text().split() if Path("log").exists() else []


def test_a_failed_command_keeps_the_finished_rounds_and_a_resumed_matrix_adds_the_rest(
        light, browser):
    done = light.run(*MATRIX, "--out", "m", *fabrics(a="true", b="test -e fixed # s3cret"))
    first = summary_of(done, 3)
    assert log() == ["a", "b", "restored"]
    assert done.stderr.index("That will take about") < done.stderr.index("Running the command")
    assert '"b" exited with status 1' in first["reason"] and "--resume m" in done.stderr
    assert [cell["run"] for cell in first["cells"]] == ["m/cell-01", None]
    browser.open("m/report.html", 390)
    assert browser.text(".verdict").startswith("PARTIAL")

    assert "same" in light.run(*MATRIX, "--resume", "m", *fabrics(a="true", c="true")).stderr
    kept = run(CROSSTALK, "report", "m/cell-01", "--samples", "-").stdout.splitlines()
    Path("fixed").touch()
    second = summary_of(light.run(*MATRIX, "--resume", "m", *fabrics(a="true", b="true # s3cret")))
    assert log()[3:] == ["b", "a", "restored"]  # The second round goes backwards.
    assert second["complete"] and second == json.loads(Path("m/matrix.json").read_text())
    samples = run(CROSSTALK, "report", "m/cell-01", "--samples", "-").stdout.splitlines()
    assert len(kept) > 10 and set(kept) < set(samples)
    for cell in second["cells"]:
        summary = summary_of(run(CROSSTALK, "report", cell["run"], "--json"))
        jsonschema.validate(summary, SUMMARY_SCHEMA)
        assert summary["workloads"] == cell["workloads"]
    assert not any(b"s3cret" in path.read_bytes() for path in Path("m").rglob("*.*"))
    assert "scatter" in browser.open("m/report.html", 390)


@pytest.mark.parametrize("command", ["true", "exec sleep 60"], ids=["under load", "in a command"])
def test_ctrl_c_stops_the_load_and_restores_the_fabric(light, command):
    process = light.start(*MATRIX, *fabrics(a=command, b="true"))
    read_until(process.stderr, "[1/4]" if command == "true" else "Running the command")
    wait_until(log)
    process.inner.send_signal(signal.SIGINT)
    output, _ = process.communicate(timeout=30)
    assert (process.returncode, json.loads(output)["complete"]) == (130, False)
    assert log()[-1] == "restored" and light.is_quiet()


def test_a_command_is_ended_at_its_deadline_with_its_children(light):
    done = light.run(*MATRIX, "--command-timeout", "1s",
                     *fabrics(a="(trap '' TERM; exec sleep 77) & wait", b="true"))
    assert "did not finish within 1" in summary_of(done, 3)["reason"]
    assert log() == ["a", "restored"]
    assert "sleep" not in [each.name() for each in light.first_process.children(recursive=True)
                           if each.status() != "zombie"]


def test_no_command_runs_if_a_host_cannot_be_reached(light):
    done = light.run(*MATRIX, *fabrics(a="true", b="true"), "--hosts",
                     light.hosts + ",h4=198.19.0.1:7599")
    assert (done.returncode, log()) == (2, [])


def check_trade_off(answer):
    cells = {cell["fabric"]: cell for cell in answer["cells"]}
    training, etl = ([cells[name]["workloads"][workload]["slowdown"]["mean"]["value"]
                      for name in ("strict", "80:20", "50:50")] for workload in ("training", "etl"))
    assert training == sorted(training) and etl == sorted(etl, reverse=True)
    # A class with a weight of w gets that share of a full link.
    assert training[1:] == pytest.approx([1 / 0.8, 1 / 0.5], rel=0.2)
    assert cells["strict"]["starved"] == ["etl"] and cells["80:20"]["unbeaten"]


@pytest.mark.long
@pytest.mark.alone
def test_from_strict_priority_to_equal_weights_training_pays_and_the_shuffle_gains(tmp_path):
    modes = {"shared": "pfc", "strict": "pfc-isolated", "80:20": "pfc-isolated --weights 80:20",
             "50:50": "pfc-isolated --weights 50:50"}
    with Lab(tmp_path, "--light", "--link", "100M", "--qos", "pfc") as lab:
        check_trade_off(summary_of(lab.run(
            CROSSTALK, "matrix", EXAMPLES / "qos-choice.toml", "--json",
            *fabrics(**{name: f"{CROSSTALK_LAB} qos {mode}" for name, mode in modes.items()}),
            timeout=800)))
