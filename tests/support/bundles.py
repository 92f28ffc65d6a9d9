"""Makes the portable bundle and the image, and roots that hold nothing else."""

import runpy
import shutil
from pathlib import Path

from harness import BUILD, ROOT, run

AWKWARD_FOLDER = "tmp/a b:c"


def check(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stderr + done.stdout
    return done.stdout


def bundle_of_this_build(folder):
    """It has this machine's libraries. Debian 13's take too long to fetch and build against."""
    runpy.run_path(str(ROOT / "packaging/bundle.py"))["make_bundle"](BUILD, folder)
    return folder


def packaged(kind):
    return Path(check(ROOT / "scripts/package", kind, timeout=1500).strip())


def bare_root(root):
    """Returns a folder in it for the bundle, below one that anyone can write."""
    for name in ("bin", "dev", "proc", "sys", AWKWARD_FOLDER):
        (root / name).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    shutil.copy("/bin/busybox", root / "bin")
    return root / AWKWARD_FOLDER


def in_root(root):
    """A command's prefix that lets it see the host's devices, and none of its files."""
    return ["unshare", "--mount", "sh", "-ec", """for name in dev proc sys; do
        mount --rbind /$name "$0/$name"; done; exec chroot "$0" "$@" """, root]


def main_job_in(root, program, lab, scenario, *settings):
    """Runs a ring beside a DPDK shuffle, with every agent in that root."""
    lab.check("cp", lab.key_file, root / "tmp/key")
    hosts = []
    for number in (1, 2, 3):
        entry, _ = lab.add_agent(
            f"h{number}", 7520, "--key-file", "/tmp/key", "--nic", "eth0", "--dpdk-port", "dpdk0",
            "--dpdk-address", f"198.18.1.{number}/16", "--dpdk-cable", "eth0", "--link-rate", "1G",
            under=in_root(root), program=program)
        hosts.append(entry)
    summary = lab.measure(scenario, "plan.rounds=1", "checks=[]", "etl.engine=dpdk", *settings,
                          flags=["--hosts", ",".join(hosts)])
    training, etl = summary["workloads"].values()
    assert (training["wrong"], etl["engine"]) == (0, "dpdk")
    assert training["slowdown"]["mean"]["value"] > 0
    return training
