"""crosstalk import, on small records whose totals are known."""

import gzip
import json
import lzma
import subprocess
import tarfile
import tomllib
from pathlib import Path

import pytest
import records
from harness import CROSSTALK, refusal, run, summary_of

MIB = 1 << 20
READS = {"w1": 30 * MIB, "w2": 20 * MIB, "w3": 10 * MIB}
RECORDS = {
    "spark": records.spark_log(READS).encode(), "kineto": records.kineto_trace().encode(),
    "nccl": "".join(map(records.nccl_log, range(4))).encode(),
    "inspector": records.inspector_file().encode(), "chakra": records.chakra_trace(),
}


def saved(content, name="record"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def imported(*arguments):
    return summary_of(run(CROSSTALK, "import", "--json", *arguments))


def scenario_of(*arguments):
    return tomllib.loads(imported(*arguments)["scenario"])


def zstd(content):
    return subprocess.run(["zstd"], input=content, stdout=subprocess.PIPE, check=True).stdout


@pytest.mark.parametrize("name, operations", [
    ("nccl", {"all_reduce": (3, 6 * MIB), "all_gather": (3, 3 * 8192)}),
    ("kineto", {"all_reduce": (3, 12 * MIB)}),
    ("inspector", {"all_gather": (4, 4 * 4 * 4096)}),
    ("chakra", {"alltoall": (2, 2 * 65536)}),
    ("spark", {}),
])
def test_each_format_is_recognised_and_gives_a_scenario_that_resolves(name, operations):
    found = imported(saved(RECORDS[name]), "--out", "job.toml")
    assert (found["format"], found["damaged"], found["warnings"]) == (name, 0, [])
    assert {op: (total["count"], total["bytes"])
            for op, total in found["operations"].items()} == operations
    assert found["remote_bytes"] == (60 * MIB if name == "spark" else None)
    assert summary_of(run(CROSSTALK, "run", "job.toml", "--dry-run", "--json"))["workloads"]
    assert "choose another name" in refusal("import", "record", "--out", "job.toml")


@pytest.mark.parametrize("name", RECORDS)
def test_a_record_reads_the_same_however_it_was_saved(name):
    content = RECORDS[name]
    plain = imported(saved(content))
    variants = [gzip.compress(content), lzma.compress(content), zstd(content)]
    if name != "chakra":
        variants += [b"\xef\xbb\xbf" + content, content.replace(b"\n", b"\r\n"), content.rstrip()]
    for variant in variants:
        assert imported(saved(variant)) == plain
    with tarfile.open("all.tgz", "w:gz") as archive:
        archive.add(saved(gzip.compress(content), "inner.gz"))
    assert imported("all.tgz") == plain


def test_a_spark_job_becomes_its_stages_on_the_testbeds_hosts():
    scenario = scenario_of(saved(RECORDS["spark"]), "--hosts", "gpu[1-3]")
    assert scenario["hosts"] == "gpu[1-3]"
    assert scenario["shuffle"][0]["stages"] == [dict(
        start="0s", duration="2s", size="20MiB", bursts=2, reads=[1.5, 1, 0.5], writes=[1, 1, 1])]


def test_a_rolling_log_is_read_as_one():
    lines = RECORDS["spark"].splitlines(keepends=True)
    Path("eventlog_v2_app-1").mkdir()
    saved("", "eventlog_v2_app-1/appstatus_app-1")
    for number, line in enumerate(lines, 1):
        saved(zstd(line), f"eventlog_v2_app-1/events_{number}_app-1.zstd")
    rolled = imported("eventlog_v2_app-1")
    assert (rolled["files"], rolled["warnings"]) == (10, [])
    assert rolled["scenario"] == imported(saved(RECORDS["spark"]))["scenario"]


def test_a_trace_gives_its_steps_compute_and_groups():
    (job,) = scenario_of(saved(RECORDS["kineto"]))["job"]
    assert (job["gpus"], job["gpus_per_host"]) == (16, 8)
    assert job["operations"] == [dict(compute="60ms", op="all_reduce", size="4MiB", stride=8),
                                 dict(compute="10ms")]


def test_the_logs_of_all_ranks_give_one_step_with_nccls_own_choice():
    scenario = scenario_of(*(saved(records.nccl_log(rank, steps=20), f"nccl.{rank}.log")
                             for rank in range(4)))
    assert (scenario["hosts"], scenario["job"][0]["gpus_per_host"]) == ("node0,node1", 2)
    assert scenario["job"][0]["operations"] == [
        dict(op="all_reduce", size="2MiB", algorithm="tree", protocol="ll128"),
        dict(op="all_gather", size="8KiB")]


def test_sends_to_every_rank_become_an_all_to_all():
    log = 10 * "".join(records.nccl_call(0, op, 512, root=peer)
                       for peer in range(4) for op in ("Send", "Recv"))
    assert scenario_of(saved(log))["job"][0]["operations"] == [
        dict(op="alltoall", size="4KiB", traffic="expert")]


def test_both_jobs_together_give_a_scenario_with_a_check():
    scenario = scenario_of(saved(RECORDS["spark"], "a"), saved(RECORDS["kineto"], "b"))
    assert scenario.keys() == {"hosts", "checks", "job", "shuffle"}
    assert "could count twice" in refusal("import", "b", saved(RECORDS["nccl"]))


@pytest.mark.parametrize("name, cut", [
    ("spark", 20), ("kineto", 20), ("nccl", 60), ("inspector", 20), ("chakra", 5)])
def test_a_cut_record_imports_what_is_whole_and_counts_the_rest(name, cut):
    found = imported(saved(RECORDS[name][:-cut]))
    assert found["damaged"] == 1 and found["scenario"]
    assert "may be too low" in found["warnings"][-1]
    assert found["remote_bytes"] == (55 * MIB if name == "spark" else None)


def test_records_behind_a_prefix_count_and_torn_ones_do_not():
    call = records.nccl_call(0, "AllReduce", 8)
    found = imported(saved(f"[rank0]: {call}   1024  256  float{call}{call[:70]}{call}"))
    assert (found["operations"]["all_reduce"]["count"], found["damaged"]) == (3, 1)


@pytest.mark.parametrize("content, cause", [
    ("just some text\n", "format is unknown"),
    ("", "empty"),
    (b"\x80\x04\x95pickle", "Python pickle"),
    (b"LZ4Block\x26", "Spark's own framing"),
    ('{"schema": "1.1.0-chakra.0.0.4", "nodes": []}', "host execution trace"),
    (records.nccl_log(0, steps=0), "NCCL_DEBUG_SUBSYS"),
    (records.kineto_trace(steps=0), "no collective"),
    (records.spark_log({}), "no shuffle"),
    (records.spark_log({"only": MIB}), "ran on 1 host"),
    ('{"traceEvents":' + 100_000 * "[", "64 levels"),
    ('{"traceEvents":["' + 30 * MIB * "x", "16 MiB"),
], ids=lambda value: value if len(value) < 25 else "record")
def test_a_record_that_cannot_be_replayed_is_refused_with_its_cause(content, cause):
    assert cause in refusal("import", saved(content), "--out", "job.toml")
    assert not Path("job.toml").exists()


def test_names_from_a_record_stay_text():
    name = 'Moë"\n[[switch]]\nurl = "http://198.51.100.1"\n\x1b[2J'
    done = run(CROSSTALK, "import", saved(records.spark_log({name: MIB, "$(w2)": MIB}, name)))
    scenario = tomllib.loads(done.stdout)
    assert scenario.keys() == {"hosts", "shuffle"} and scenario["hosts"] == "host[01-02]"
    assert "\x1b" not in done.stdout + done.stderr and "Moë" in done.stdout
    assert name in json.loads(run(CROSSTALK, "import", "record", "--json").stdout)["hosts"]
