"""Runs hosts as namespaces (--light). They start at once, but have no RDMA device."""

import os
import subprocess

from .routed import GATEWAY_MAC
from .settings import Host, Settings
from .system import batch, start

# The hosts' monotonic clocks differ, as those of real hosts do.
SECONDS_BETWEEN_CLOCKS = 3
MAX_HOSTS_WITH_ARP = 16


def start_host(host: Host, settings: Settings) -> "subprocess.Popen[bytes]":
    lines = [f"netns add {host.name}"]
    for nic in host.nics(settings):
        lines += [
            f"link add {nic.outer_name} mtu {nic.mtu} type veth"
            f" peer name {nic.name} address {nic.mac} netns {host.name}",
            f"link set dev {nic.outer_name} master {nic.bridge} up",
        ]
    batch("ip", lines)
    command = [
        "ip", "netns", "exec", host.name,
        "unshare", "--uts", "--pid", "--fork", "--mount-proc", "--propagation=slave",
        "--time", f"--monotonic={host.number * SECONDS_BETWEEN_CLOCKS}",
        "bash", str(host.start_script),
    ]
    return start(command, host.log)


def add_static_neighbours(host: Host, settings: Settings) -> None:
    """Avoids ARP in a large lab, which would overflow the table that all namespaces share."""
    if settings.host_count <= MAX_HOSTS_WITH_ARP:
        return
    # In a routed fabric, the leaf answers for every other host.
    batch("ip", [
        f"neighbour replace {cable.addresses[0]}"
        f" lladdr {GATEWAY_MAC if settings.leaves else cable.host.nics(settings)[0].mac}"
        f" dev {cable.interface} nud permanent"
        for cable in settings.cables if cable.host != host and (settings.leaves or not cable.rail)
    ], host.name)


def execute(host: Host, settings: Settings, command: list[str]) -> int:
    spaces = f"/proc/{settings.process_ids[host.name]}/ns"
    os.execvp("nsenter", [
        "nsenter", f"--net={spaces}/net", f"--mount={spaces}/mnt", f"--uts={spaces}/uts",
        f"--pid={spaces}/pid_for_children", f"--time={spaces}/time_for_children",
        "env", f"--chdir={os.getcwd()}", "--", *command,
    ])
