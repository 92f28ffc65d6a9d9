"""`sweep` gives nccl-tests' flags, variables and program names their own meaning."""

import os
from pathlib import Path

import pytest
from harness import BUILD, CROSSTALK, EXAMPLES, refusal, run, summary_of

DRY_RUN = ["--dry-run", "--json", "--hosts", "gpu[01-16]"]
ALL_SIZES = ["-b", 8, "-e", "1G", "-f", 4]


def sweep(*flags, program=(CROSSTALK, "sweep"), **variables):
    return summary_of(run(*program, *DRY_RUN, *flags, env=os.environ | variables))


def choices(answer, key):
    return {row[key] for row in answer["rows"]}


@pytest.mark.parametrize("size, expected", [
    ("8GB", 8 << 30), ("8g", 8 << 30), ("8GiB", 8 << 30), ("1.5M", 3 << 19), ("64kb", 1 << 16),
    ("4096", 4096),
])
def test_only_the_first_letter_of_a_unit_counts(size, expected):
    assert choices(sweep("-b", size, "-e", size), "size_bytes") == {expected}


@pytest.mark.parametrize("flags, nics", [
    (["-g", 8], 8), (["-g", 2, "-t", 2], 4), (["-g", 1], 1), (["-g", 1, "--processes", 8], 8),
])
def test_a_gpu_is_a_nic(flags, nics):
    assert sweep(*flags)["ranks"] == 16 * nics


def test_the_flags_of_newer_releases_are_accepted():
    answer = sweep("-I", 1, "-K", 2, "-N", 0, "-J", "out.json", "-o", "max", "-U", 0,
                   "--collective", "all_gather_perf_mpi")
    assert answer["op"] == "all_gather" and list(Path().iterdir()) == []


def test_a_scenario_takes_an_operation_as_nccls_logs_spell_it():
    plan = summary_of(run(CROSSTALK, "run", EXAMPLES / "tcp-only.toml", "--dry-run", "--json",
                          "--set", "collective.op=ReduceScatter"))
    assert plan["workloads"][0]["op"] == "reduce_scatter"


@pytest.mark.parametrize("variables, key, expected", [
    ({}, "algorithm", {"ring", "tree"}),
    ({"NCCL_ALGO": "Ring"}, "algorithm", {"ring"}),
    ({"NCCL_ALGO": "^Ring,NVLS"}, "algorithm", {"tree"}),
    ({"NCCL_ALGO": "ring;allreduce:tree,nvlstree;broadcast:ring"}, "algorithm", {"tree"}),
    ({}, "protocol", {"ll", "ll128", "simple"}),
    ({"NCCL_PROTO": "Simple"}, "protocol", {"simple"}),
    ({"NCCL_PROTO": "^LL128"}, "protocol", {"ll", "simple"}),
])
def test_nccls_choices_stay_within_its_variables(variables, key, expected):
    assert choices(sweep(*ALL_SIZES, **variables), key) == expected


@pytest.mark.parametrize("variables, key, expected", [
    ({"NCCL_MIN_NCHANNELS": "32"}, "channels", 32),
    ({"NCCL_MAX_NCHANNELS": "2"}, "channels", 2),
    ({"NCCL_IB_DISABLE": "1"}, "transport", "tcp"),
    ({"NCCL_IB_DISABLE": "0"}, "transport", "rdma"),
    ({"NCCL_IB_TC": "0x6a"}, "dscp", 26),
    ({"NCCL_TESTS_SPLIT_MASK": "0x7"}, "groups", 8),
    ({"NCCL_TESTS_SPLIT_MASK": "0x0"}, "groups", 1),
    ({"NCCL_TESTS_SPLIT": "MOD 4"}, "groups", 4),
    ({"NCCL_IB_ADDR_FAMILY": "AF_INET6"}, "transport", "rdma"),
])
def test_a_variable_is_followed(variables, key, expected):
    answer = sweep(**variables)
    ((name, value),) = variables.items()
    assert answer[key] == expected and f"Following {name}={value}" in answer["notes"]


def test_values_that_nccl_tolerates_get_a_note_and_flags_take_precedence():
    answer = sweep("--algorithm", "ring", NCCL_IB_RETRY_CNT="13", NCCL_IB_GID_INDEX="auto",
                   NCCL_ALGO="Tree")
    notes = " ".join(answer["notes"])
    assert "cannot exceed 7" in notes and "auto is not a number" in notes
    assert answer["algorithm"] == "ring" and "Ignoring NCCL_ALGO" in notes


@pytest.mark.parametrize("name, value", [
    ("NCCL_ALGO", "NVLS"), ("NCCL_ALGO", "Rnig"), ("NCCL_TESTS_SPLIT", "DIV 8"),
    ("NCCL_TESTS_SPLIT_MASK", "0x6"), ("NCCL_TESTS_MIN_BW", "fast"),
])
def test_a_variable_that_cannot_be_followed_is_refused(name, value):
    assert f"{name}: " in refusal("sweep", *DRY_RUN, env=os.environ | {name: value})


def test_the_environment_precedes_a_configuration_file(tmp_path):
    Path(".nccl.conf").write_text(
        "# RoCE\r\nNCCL_IB_TC=106\r\nNCCL_ALGO=Tree\r\nNCCL_IB_TC=0\r\nexport NCCL_PROTO=LL\r\n")
    answer = sweep(HOME=str(tmp_path), NCCL_CONF_FILE="", NCCL_ALGO="Ring")
    assert (answer["dscp"], answer["algorithm"], answer["protocol"]) == (26, "ring", "auto")
    assert any(note.startswith("Line 5 has no effect") for note in answer["notes"])
    assert sweep(NCCL_CONF_FILE=".nccl.conf")["algorithm"] == "tree"


@pytest.mark.parametrize("op", ["all_reduce", "all_gather", "alltoall", "broadcast",
                                "reduce_scatter", "sendrecv"])
def test_each_program_name_runs_its_operation(op):
    assert sweep("-b", "1M", program=[BUILD / f"{op}_perf"])["op"] == op


def test_under_mpirun_only_the_first_process_is_a_controller():
    program = [BUILD / "all_reduce_perf", "-g", 1]
    assert sweep(program=program, OMPI_COMM_WORLD_RANK="0",
                 OMPI_COMM_WORLD_LOCAL_SIZE="4")["ranks"] == 64
    done = run(*program, *DRY_RUN, env=os.environ | {"OMPI_COMM_WORLD_RANK": "3"})
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
