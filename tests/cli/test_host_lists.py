"""Host lists and host files, in the forms that other tools use."""

from pathlib import Path

import pytest
from harness import CROSSTALK, EXAMPLES, refusal, run, summary_of

DRY_RUN = ["run", EXAMPLES / "tcp-only.toml", "--dry-run", "--json"]
INVENTORY = """; The cluster
[gpu]
gpu[01:02] ansible_password='a s3cret # here'
[spare]
gpu03:2200 ansible_host=192.0.2.3 ansible_user=guest
[switches]
leaf-[a:b]
[compute:children]
gpu
spare
[compute:vars]
ansible_user = admin
[all:vars]
ansible_user=nobody
ansible_port=22
"""


def host_file(text):
    Path("hosts").write_bytes(text.encode())
    return "--hostfile", "hosts"


def plan(*flags):
    return summary_of(run(CROSSTALK, *DRY_RUN, *flags))


def logins(*flags):
    return [tuple(host[key] for key in ("name", "address", "ssh_user", "ssh_port"))
            for host in plan(*flags)["hosts"]]


@pytest.mark.parametrize("text", [
    "\ufeffgpu01\r\n\r\n  gpu02\t# rack 1\r\n",
    "gpu01\rgpu02",
    "gpu01 gpu02",
    "gpu01, gpu02,",
    "gpu01 slots=8 max_slots=8\ngpu02 slots = 8\n",
    "gpu01 count=8 max-slots=8 sockets=2\ngpu02 ifhn=gpu02-ib binding=core\n",
    "gpu01\ngpu01\ngpu02\ngpu02\n",
    "gpu[01-02]",
    "-gpu[03-04]\ngpu[01-05]\n^gpu05\n",
    "gpu[01:02]",
    "[gpu]\ngpu01 rack=1\ngpu02\n\n[empty]\n[cluster:children]\ngpu\n[gpu:vars]\nmtu=9000\n",
])
def test_host_files_as_people_write_them_give_the_same_plan(text):
    assert plan(*host_file(text)) == plan("--hosts", "gpu01,gpu02")


def test_users_and_ssh_ports_are_kept_apart_from_hosts_and_agents_ports():
    assert logins(*host_file("admin@a slots=8\nb slots=8 port=2222 user=guest\n")) == [
        ("a", "a", "admin", None), ("b", "b", "guest", 2222)]
    assert logins(*host_file(INVENTORY), "--host-group", "compute") == [
        ("gpu01", "gpu01", "admin", 22), ("gpu02", "gpu02", "admin", 22),
        ("gpu03", "192.0.2.3", "guest", 2200)]
    hosts = plan(*host_file("a:2222\nb ansible_port=9"))["hosts"]
    assert {host["port"] for host in hosts} == {7471}


@pytest.mark.parametrize("line, cause", [
    ("gpu02:8", "MPICH's count"),
    ("gpu02 8", "slots=8"),
    ("gpu02 8 all.q@gpu02 UNDEFINED", "slots=8"),
    ("gpu02 slot=8", '"slot=8" is no keyword'),
    ("gpu02 idle", '"idle" is no keyword'),
    ("192.0.2.2 gpu02", '"gpu02" is no keyword'),
    ("gpu02,192.0.2.2", "CSV row"),
    ("NodeName=gpu02 CPUs=64", "Slurm's configuration"),
    ("NODELIST", "heading"),
    ("HOSTS=gpu02,gpu03", "variable"),
    ("rank 0=gpu02 slot=0", "rank file"),
    ("+n1", "allocation"),
    ("- gpu02", "YAML"),
    ("all:", "YAML"),
    ("#include more", "pdsh's #include"),
    ("ssh:admin@gpu02", "pdsh's"),
    ("-oProxyCommand=x@gpu02", "not a user's name"),
    ("gpu[9:2]", "not a range of Ansible's"),
    ("gpu[0:9999][0:9999]", "at most"),
    ("gpu02 ansible_host='{{ address }}'", "is not a host"),
])
def test_what_may_not_be_a_host_is_refused_by_its_line(line, cause):
    error = refusal(*DRY_RUN, *host_file(f"gpu01\n{line}\n"))
    assert "line 2 of hosts" in error and cause in error


def test_an_inventory_with_other_hosts_needs_its_group():
    error = refusal(*DRY_RUN, *host_file(INVENTORY))
    assert "--host-group with one of all, compute, gpu" in error and "s3cret" not in error
    assert 'did you mean "gpu"' in refusal(*DRY_RUN, *host_file(INVENTORY), "--host-group", "gpus")


def test_a_list_refuses_a_count_of_slots_as_a_file_does():
    assert "count of processes" in refusal(*DRY_RUN, "--hosts", "a:8,b:8")


@pytest.mark.parametrize("hosts", ["a=a.invalid/mlx5_[0-1]", "a/mlx5_[0-1]=a.invalid"])
def test_a_host_with_an_address_may_have_several_nics(hosts):
    sweep = summary_of(run(CROSSTALK, "sweep", "--dry-run", "--json", "--hosts", hosts))
    assert sweep["hosts"] == ["a/mlx5_0", "a/mlx5_1"]
