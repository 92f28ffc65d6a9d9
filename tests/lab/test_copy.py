"""A bundle of this build: in a bare root, and sent to hosts by `--copy`."""

import os
import shutil
from pathlib import Path

import psutil
import pytest
from bundles import AWKWARD_FOLDER, bare_root, bundle_of_this_build, check, main_job_in
from cluster import Cluster
from harness import EXAMPLES, Lab, read_until, run, summary_of

RING = Path(__file__).parent / "ring.toml"
FLAGS = ["--copy", "--json", "--agent-flags", "--nic eth0 --link-rate 100M"]
BY_SSH = ["--launch", "ssh", "--hosts", "h[1-3]:7530", *FLAGS]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return bundle_of_this_build(tmp_path_factory.mktemp("made") / "bundle") / "bin/crosstalk"


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("copy"), "--light", "--link", "100M") as lab:
        (lab.folder / "small").mkdir()
        lab.check(*lab.on("h1", "mount", "-t", "tmpfs", "-o", "size=1m", "small", "small"))
        cluster = Cluster(lab)
        cluster.start_sshd()
        yield cluster


@pytest.fixture
def cluster(started):
    for host in ("h1", "h2"):
        check("rm", "-rf", started.cache_of(host))
    return started


def copies_on(cluster, host):
    return sorted(cluster.cache_of(host).glob("crosstalk/*"))


def test_it_runs_in_a_root_with_only_busybox(program, light, tmp_path):
    shutil.copytree(program.parents[1], bare_root(tmp_path / "root") / "bundle", symlinks=True)
    program = f"/{AWKWARD_FOLDER}/bundle/bin/crosstalk"
    without_proc = ["unshare", "--map-root-user", "--root", "root"]
    assert check(*without_proc, program, "--version").startswith("crosstalk ")
    assert "all_gather_perf" in check(*without_proc, Path(program).with_name("all_gather_perf"),
                                      "--dry-run", "--hosts", "a,b")
    main_job_in(tmp_path / "root", program, light, EXAMPLES / "tcp-only.toml", "plan.phase=300ms")


def test_the_programs_that_it_starts_get_the_callers_environment(program):
    Path("ssh").write_text("#!/bin/sh\nenv >seen\n")
    Path("ssh").chmod(0o755)
    given = {"PATH": "/usr/bin", "CROSSTALK_SSH": "./ssh"}
    run(program, "doctor", "--launch", "ssh", "--hosts", "a.invalid", env=given)
    seen = {line.partition("=")[0] for line in Path("seen").read_text().splitlines()}
    assert seen - {"PWD", "SHLVL", "_"} == set(given)


@pytest.mark.long
def test_it_is_copied_once_and_replaced_if_damaged(cluster, program):
    (program.parent / "key").write_text("This is not part of the bundle.")
    process = cluster.lab.start(*cluster.as_user(
        program, "run", RING, "--set", "plan.phase=2s", *BY_SSH))
    assert "Copying the bundle" in read_until(process.stderr, "Load:")
    workers = [each for each in psutil.process_iter(["name", "environ"])
               if each.info["name"] == "crosstalk-work"
               and (each.info["environ"] or {}).get("HOME") == str(cluster.folder)]
    files = {mapped.path for each in workers for mapped in each.memory_maps()
             if ".so" in mapped.path}
    assert len(workers) == 3 and all("-cache/crosstalk/" in path for path in files)
    assert process.communicate(timeout=60) and process.returncode == 0
    (own,), (shared,) = copies_on(cluster, "h1"), copies_on(cluster, "h2")
    assert not (own / "bin/key").exists()

    kept = os.stat(shared / "lib/program")
    os.truncate(own / "lib/program", 100_000)
    assert "Copying" in cluster.run(program, "doctor", *BY_SSH).stderr
    assert copies_on(cluster, "h1") == [own] and os.stat(shared / "lib/program") == kept
    done = cluster.run(program, "doctor", *BY_SSH)
    assert len(summary_of(done)["ports"]) == 3 and "Copying" not in done.stderr


@pytest.mark.long
def test_a_full_disk_names_its_host_and_leaves_nothing(cluster, program):
    cluster.cache_of("h1").symlink_to(cluster.folder / "small")
    done = cluster.run(program, "run", RING, *BY_SSH)
    assert done.returncode == 2
    assert "error: h1: no agent could be launched: cannot unpack the bundle" in done.stderr
    assert "free 100 MB" in done.stderr and "h2" not in done.stderr
    assert cluster.lab.check(*cluster.lab.on("h1", "ls", "small/crosstalk")) == ""


@pytest.mark.long
def test_a_copy_that_is_cut_off_is_never_used(cluster, program):
    script = cluster.write("cut", f"""case "$*" in
        *mktemp*) head -c 5000000 | ssh -F {cluster.folder}/ssh_config "$@" ;;
        *) exec ssh -F {cluster.folder}/ssh_config "$@" ;;
        esac""")
    done = cluster.run("env", f"CROSSTALK_SSH=sh {script}", program, "run", RING, *BY_SSH)
    assert done.returncode == 2 and copies_on(cluster, "h1") == []
    summary_of(cluster.run(program, "run", RING, *BY_SSH))


@pytest.mark.long
def test_it_is_copied_into_pods_and_through_a_jump_host(cluster, program):
    summary_of(cluster.lab.run(*cluster.with_kubectl(
        program, "run", RING, "--launch", "kubectl", "--namespace", "training",
        "--selector", "app=job", *FLAGS)))
    assert len(list(cluster.folder.glob(".cache/crosstalk/*"))) == 1
    answer = summary_of(cluster.run(
        program, "accept", "--quick", "--transport", "tcp", "--only", "doctor,links",
        "--roce-dscp", 26, "--tcp-dscp", "CS1", "--launch", "ssh", "--hosts", "far-h[1-3]", *FLAGS))
    assert answer["coverage"]["tested"] == 3


def test_a_damaged_bundle_is_not_sent(program):
    shutil.copytree(program.parents[1], "bundle", symlinks=True)
    Path("bundle/README.md").write_text("cut")
    done = run("bundle/bin/crosstalk", "doctor", "--launch", "ssh", "--copy",
               "--hosts", "a.invalid",
               env={"PATH": "/usr/bin", "CROSSTALK_SSH": "false"})
    assert done.returncode == 2 and "has been changed or damaged" in done.stderr
