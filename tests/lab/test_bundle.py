"""The portable bundle and the image, as scripts/package makes them from Debian 13."""

import json
import subprocess
from pathlib import Path

import pytest
from bundles import AWKWARD_FOLDER, bare_root, check, main_job_in, packaged
from harness import BUILD, CROSSTALK, EXAMPLES, Lab, wait_until

pytestmark = [pytest.mark.long, pytest.mark.guests, pytest.mark.timeout(2400)]


def rdma_job_in(root, program, folder):
    with Lab(folder, "--accel", "tcg") as lab:
        assert main_job_in(root, program, lab, EXAMPLES / "lab.toml")["transport"] == "rdma"


def test_the_bundle_runs_the_main_job_in_guests_that_see_none_of_this_machines_libraries(tmp_path):
    folder = bare_root(tmp_path / "root")
    check("tar", "--extract", "--file", packaged("bundle"), "--directory", folder)
    (bundle,) = folder.iterdir()
    program = f"/{AWKWARD_FOLDER}/{bundle.name}/bin/crosstalk"
    licences = bundle / "licences"
    assert "librte-eal25: dpdk 24.11" in (licences / "PACKAGES").read_text()
    assert (licences / "libibverbs1.copyright").stat().st_size > 0
    rdma_job_in(tmp_path / "root", program, tmp_path)


def test_the_images_file_system_runs_the_main_job(tmp_path):
    Path("layout").mkdir()
    check("tar", "--extract", "--file", packaged("image"), "--directory", "layout")
    version = check(CROSSTALK, "--version").split()[1]
    check("umoci", "unpack", "--rootless", "--image", f"layout:{version}", "container")
    rdma_job_in(tmp_path / "container/rootfs", "/bin/crosstalk", tmp_path)


def test_a_real_api_server_accepts_the_manifests_and_lists_their_pods(tmp_path):
    programs = BUILD / "kubernetes/bin"
    if not programs.exists():
        check("micromamba", "create", "--quiet", "--yes", "--prefix", programs.parent, "--channel",
              "conda-forge", "kubernetes-server", "kubernetes-client", "etcd", timeout=1200)
    check("openssl", "genrsa", "-out", "accounts.key", 2048)
    Path("tokens.csv").write_text("lab,admin,1,system:masters\n")
    kubectl = [programs / "kubectl", "--server=https://127.0.0.1:6443", "--token=lab",
               "--insecure-skip-tls-verify", f"--cache-dir={tmp_path}/cache"]
    with Lab(tmp_path, "--light") as lab:
        for server in (
            [programs / "etcd", "--listen-client-urls=http://127.0.0.1:2379",
             "--advertise-client-urls=http://127.0.0.1:2379",
             "--listen-peer-urls=http://127.0.0.1:2380"],
            [programs / "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379",
             "--cert-dir=certs",
             "--bind-address=127.0.0.1", "--advertise-address=198.19.1.1", "--allow-privileged",
             "--service-account-key-file=accounts.key", "--token-auth-file=tokens.csv",
             "--service-account-signing-key-file=accounts.key", "--service-account-issuer=lab",
             "--service-cluster-ip-range=198.19.200.0/24",
             "--disable-admission-plugins=ServiceAccount"],
        ):
            with open(f"{server[0].name}.log", "w") as log:
                subprocess.Popen(lab.within(*server), stdout=log, stderr=log)
        wait_until(lambda: lab.run(*kubectl, "get", "namespace/default").returncode == 0, 120)

        for node, manifest in enumerate(sorted((EXAMPLES / "kubernetes").glob("*.yaml"))):
            done = lab.run(*kubectl, "create", "--validate=strict", "-o", "json", "-f", manifest)
            assert (done.returncode, done.stderr) == (0, "")
            lab.check(*kubectl, "delete", "-f", manifest)
            # No controller runs here, so this makes the DaemonSet's pod.
            pod = json.loads(done.stdout)["spec"]["template"] | {"apiVersion": "v1", "kind": "Pod"}
            pod["metadata"]["name"] = manifest.stem
            pod["spec"]["nodeName"] = f"gpu{node}"
            lab.check(*kubectl, "create", "-f", "-", input=json.dumps(pod))
        plan = json.loads(lab.check(
            "env", "CROSSTALK_KUBECTL=" + " ".join(map(str, kubectl)), CROSSTALK, "run",
            EXAMPLES / "tcp-only.toml", "--launch", "kubectl", "--selector", "app=crosstalk",
            "--dry-run", "--json"))
    assert [(host["name"], host["address"]) for host in plan["hosts"]] == [
        ("gpu0", "host-network"), ("gpu1", "sriov")]
