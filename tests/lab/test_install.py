"""The product as it is installed, with no checkout in sight."""

import gzip
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from bundles import check
from harness import BUILD, CROSSTALK, ROOT

COMPLETE = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
_crosstalk "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """


def run_main_job(prefix, scenario, *lab_options, settings=()):
    hide_checkout = f'mount -t tmpfs hidden {shlex.quote(str(ROOT))} && exec "$@"'
    summary = json.loads(check(
        "unshare", "--map-root-user", "--mount", "sh", "-c", hide_checkout, "sh",
        "env", f"PATH={prefix}/bin:/usr/bin", "crosstalk-lab", *lab_options, "--",
        "crosstalk", "run", prefix / "share/crosstalk/examples" / scenario, "--json",
        "--set=plan.rounds=1", "--set=checks=[]", *(f"--set={each}" for each in settings),
    ))
    training, etl = summary["workloads"].values()
    assert (training["wrong"], etl["engine"]) == (0, "dpdk")
    assert training["slowdown"]["mean"]["value"] > 0
    return training


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    check("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    (deb,) = folder.glob("*.deb")
    check("dpkg-deb", "--extract", deb, folder / "root")
    return deb, folder / "root/usr"


def test_the_package_runs_a_job_and_its_dependencies_exist(package):
    deb, prefix = package
    run_main_job(prefix, "tcp-only.toml", "--light", "--link", "200M",
                 settings=["plan.phase=1s", "etl.engine=dpdk"])
    assert (prefix / "bin/all_reduce_perf").resolve() == prefix / "bin/crosstalk"
    needs = check("dpkg-deb", "--field", deb, "Depends", "Recommends", "Suggests")
    names = re.findall(r"(?:: |, )([a-z0-9.+-]+)", needs)
    assert {"libibverbs1", "python3", "ibverbs-providers"} < set(names)
    assert set(names) <= set(re.findall(r"^(\S+):$", check("apt-cache", "policy", *names), re.M))


@pytest.mark.long
@pytest.mark.guests
def test_the_package_runs_the_main_job_over_rdma(package):
    assert run_main_job(package[1], "lab.toml", "--accel", "tcg")["transport"] == "rdma"


@pytest.mark.long
@pytest.mark.guests
def test_a_clone_installs_and_runs_the_main_job(tmp_path):
    check("git", "clone", "--quiet", ROOT.as_uri(), "clone")
    check("clone/scripts/setup", timeout=800)
    check("cmake", "--install", "clone/build", "--prefix", tmp_path / "prefix")
    shutil.rmtree("clone")
    assert run_main_job(tmp_path / "prefix", "lab.toml", "--accel", "tcg")["transport"] == "rdma"


def test_the_man_page_and_completion_know_every_command_and_flag(package):
    prefix = package[1]
    manual = gzip.decompress((prefix / "share/man/man1/crosstalk.1.gz").read_bytes()).decode()

    def completed(*words):
        script = prefix / "share/bash-completion/completions/crosstalk"
        return check("bash", "-c", COMPLETE, script, CROSSTALK, *words).split()

    commands = completed("")
    assert {"agent", "run", "paths", "schema"} < set(commands) and "worker" not in commands
    assert re.findall(r"^\.SS (\w+)", manual, re.M) == commands
    assert completed("accept", "--ke") == ["--key-file", "--keep-going"]
    assert completed("run", "--launch", "s") == ["ssh", "slurm"]
    assert r"\-\-keep\-going" in manual


def test_the_services_agent_works_with_no_capability(package, light):
    unit = (package[1] / "lib/systemd/system/crosstalk-agent.service").read_text()
    assert "\nCapabilityBoundingSet=\n" in unit and "AmbientCapabilities" not in unit
    entry, _ = light.add_agent("h2", 7500, "--nic", "eth0",
                               under=["setpriv", "--bounding-set=-all", "--inh-caps=-all"])
    summary = light.measure(Path(__file__).parent / "ring.toml", "plan.phase=100ms",
                            flags=["--hosts", f"h1=198.19.0.1,{entry}"])
    assert summary["workloads"]["training"]["wrong"] == 0
