"""Runs real Spark beside a ring in the lab, imports its event log, and replays it beside the ring.

`scripts/test spark` runs this file, with SPARK_PREFIX naming a conda environment that has pyspark.
"""

import json
import os
import sqlite3
import time
from pathlib import Path

import pytest
from harness import CROSSTALK, Lab, read_until, wait_until

PREFIX = Path(os.environ["SPARK_PREFIX"])
SPARK_HOME = next(PREFIX.glob("lib/python3*/site-packages/pyspark"))
HOSTS = (1, 2, 3)
MASTER = "spark://198.19.0.1:7077"
BLOCK_PORT = 7079
HEADER_BYTES = 52
RING = """
[[collective]]
name = "ring"
size = "1MiB"
transport = "tcp"
dscp = 26
"""


def start_spark(lab, host, program, *arguments, subnet="198.18"):
    """Spark gets the CPUs last, so that it can slow the ring only through the network."""
    return lab.start(*lab.on(
        f"h{host}", "env", f"SPARK_HOME={SPARK_HOME}", f"SPARK_LOCAL_IP={subnet}.0.{host}",
        f"SPARK_LOCAL_HOSTNAME={subnet}.0.{host}", f"SPARK_LOCAL_DIRS={lab.folder}/h{host}",
        f"PYSPARK_PYTHON={PREFIX}/bin/python", f"JAVA_HOME={PREFIX}/lib/jvm",
        "chrt", "--idle", 0, "sh", "-c",
        f'exec "$@" >{lab.folder}/{subnet}-{host}-{program}.log 2>&1', "sh",
        SPARK_HOME / "bin" / program, *arguments))


def start_cluster(lab):
    start_spark(lab, 1, "spark-class", "org.apache.spark.deploy.master.Master",
                "--host", "198.19.0.1", subnet="198.19")
    for host in HOSTS:
        start_spark(lab, host, "spark-class", "org.apache.spark.deploy.worker.Worker", "--cores", 2,
                    "--memory", "2g", "--work-dir", lab.folder / f"work{host}", MASTER)
        counters = "".join(f"ip saddr 198.18.0.{other} tcp sport {BLOCK_PORT} counter;"
                           for other in HOSTS)
        lab.check(*lab.on(f"h{host}", "nft", "-f", "-"), input=f"""table ip spark {{ chain blocks {{
            type filter hook input priority 0; {counters} }}; }}""")
    log = lab.folder / "198.19-1-spark-class.log"
    wait_until(lambda: log.exists() and log.read_text().count("Registering worker") == 3, 180)


def run_job(lab):
    (lab.folder / "events").mkdir()
    settings = {"eventLog.enabled": "true", "eventLog.dir": lab.folder / "events",
                "blockManager.port": BLOCK_PORT, "driver.blockManager.port": BLOCK_PORT + 10,
                "ui.enabled": "false", "scheduler.minRegisteredResourcesRatio": 1, "cores.max": 6,
                "scheduler.maxRegisteredResourcesWaitingTime": "120s"}
    flags = [word for key, value in settings.items() for word in ("--conf", f"spark.{key}={value}")]
    return start_spark(lab, 1, "spark-submit", "--master", MASTER, *flags,
                       Path(__file__).with_name("job.py"), subnet="198.19")


def blocks_between(lab):
    """Returns the payload that Spark's block servers sent, as a row for each receiver."""
    rows = []
    for host in HOSTS:
        table = json.loads(lab.check(
            *lab.on(f"h{host}", "nft", "--json", "list", "table", "ip", "spark")))
        counters = [entry["rule"]["expr"][-1]["counter"]
                    for entry in table["nftables"] if "rule" in entry]
        rows.append([0 if other == host else counter["bytes"] - HEADER_BYTES * counter["packets"]
                     for other, counter in zip(HOSTS, counters)])
    return rows


def ring_mean(summary, phase):
    return summary["workloads"]["ring"][phase]["time_us"]["mean"]


def test_the_replay_predicts_each_hosts_bytes_and_the_time_that_the_ring_loses(tmp_path):
    with Lab(tmp_path, "--light", "--link", "100M") as lab:
        start_cluster(lab)
        Path("ring.toml").write_text(RING)
        alone = ring_mean(lab.measure("ring.toml", "plan.rounds=1", "plan.phase=10s"), "alone")

        seconds = 120
        ring = lab.start(*lab.scenario("ring.toml", "plan.rounds=1", f"plan.phase={seconds}s"))
        read_until(ring.stderr, "Load:")
        time.sleep(3)
        assert run_job(lab).wait(timeout=seconds - 10) == 0
        beside = ring_mean(json.loads(ring.communicate(timeout=seconds + 60)[0]), "alone")
        real = blocks_between(lab)

        scenario = lab.check(CROSSTALK, "import", "events")
        print(scenario)
        Path("replay.toml").write_text(scenario + RING)
        summary = lab.measure("replay.toml", "plan.rounds=1", flags=["--out", "replay"])

    database = sqlite3.connect("replay/run.db")

    def by_host(counter):
        return [value for value, in database.execute(
            "SELECT value FROM counters JOIN phases USING (phase) WHERE counters.name = ? AND"
            " counters.workload = 1 AND phases.workload IS NULL ORDER BY rank", [counter])]

    received, sent = by_host("bytes_measured"), by_host("bytes_sent")
    # Each has the real value, the replay's, and the allowed difference.
    figures = {"seconds lost by the ring": (
        seconds * (1 - alone / beside),
        summary["phase_seconds"] * (1 - ring_mean(summary, "alone")
                                    / ring_mean(summary, "together")), 0.25)}
    for index, host in enumerate(HOSTS):
        figures[f"MB received by h{host}"] = (sum(real[index]) / 1e6, received[index] / 1e6, 0.1)
        # A sender's count includes the bursts outside the phase.
        figures[f"MB sent by h{host}"] = (sum(row[index] for row in real) / 1e6,
                                          sent[index] * sum(received) / sum(sent) / 1e6, 0.1)
    for name, (actual, replayed, _) in figures.items():
        print(f"{name}: Spark {actual:.1f}, replay {replayed:.1f} ({replayed / actual - 1:+.1%})")
    for name, (actual, replayed, allowed) in figures.items():
        assert replayed == pytest.approx(actual, rel=allowed), name
