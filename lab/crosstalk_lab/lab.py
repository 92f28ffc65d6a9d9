"""Starts a lab, and runs the user's command in it."""

import os
import shlex
import subprocess
import time
from functools import partial
from pathlib import Path
from typing import Callable

from . import bridge, guests, image, isolation, light, lossless, routed, service
from .settings import AGENT_PORT, DPDK_PCI_SLOT, KEY_FILE, SHELL_PORT, Host, Settings
from .system import LabError, find_program, require, require_taps, run, say, script

Starter = Callable[[Host, Settings], "subprocess.Popen[bytes]"]

BOOT_SECONDS = 120
BOOT_SECONDS_PER_HOST = 20
NOT_EXECUTABLE = 126
NOT_FOUND = 127


def prepare_hosts(settings: Settings, accelerator: str) -> Starter:
    """Checks the tools and fetches the guests' image, while the real network is still reachable."""
    require("ip", "tc")
    if settings.leaves:
        require("ethtool")
    if settings.own_switch:
        require_taps("the lossless switch needs", "use --qos none or priority")
    if settings.light:
        require("ethtool", "nsenter", "unshare")
        return light.start_host
    require("qemu-system-x86_64", "busybox", "rdma")
    require_taps("guests need", "use --light")
    guest_image = image.ensure()
    chosen = guests.choose_accelerator(guest_image, accelerator)
    say(f"booting {settings.host_count} guests")
    return partial(guests.start_host, image=guest_image, accelerator=chosen)


def write_start_script(host: Host, settings: Settings, crosstalk: Path) -> None:
    variables = {
        "number": host.number,
        "mtu": settings.mtu,
        "rails": settings.rails,
        "nic_names": " ".join(f"{nic.mac}={nic.name}" for nic in host.nics(settings)),
        "dpdk_device": f"0000:00:{DPDK_PCI_SLOT}" if settings.dpdk_nic else "",
        "vrf": "etl" if settings.vrf else "",
        "link_rate": f"{settings.link_rate / 1000}kb/s" if settings.link_rate else "",
        "control_address": host.control_address,
        "agent_port": AGENT_PORT,
        "shell_port": SHELL_PORT,
        "key_file": KEY_FILE,
        "crosstalk": crosstalk,
    }
    header = "".join(f"{name}={shlex.quote(str(value))}\n" for name, value in variables.items())
    own_part = script("light.sh" if settings.light else "guest.sh")
    host.start_script.write_text(header + own_part + script("host.sh"))


def wait_until_ready(host: Host, process: "subprocess.Popen[bytes]", deadline: float) -> None:
    while "agent listening" not in (log := host.log.read_text(errors="replace")):
        if process.poll() is not None or "agent has exited" in log or time.monotonic() > deadline:
            # A guest that fails to start ends in a kernel panic, whose trace would hide the cause.
            last_lines = "\n".join(log.split("Kernel panic")[0].splitlines()[-30:])
            raise LabError(f"{host.name} did not start its agent. Its log ends:\n{last_lines}")
        time.sleep(0.05)


def run_command(command: list[str], settings: Settings, crosstalk: Path) -> int:
    os.environ["CROSSTALK_HOSTS"] = ",".join(
        f"{host.name}={host.control_address}:{AGENT_PORT}" for host in settings.hosts
    )
    os.environ["CROSSTALK_KEY_FILE"] = str(KEY_FILE)
    has_counters = settings.own_switch or settings.leaves
    os.environ["CROSSTALK_SWITCHES"] = service.ENDPOINT if has_counters else ""
    os.environ["PATH"] = f"{crosstalk.parent}:{os.environ['PATH']}"
    try:
        process = subprocess.Popen(command)
    except OSError as error:
        say(f"cannot run {command[0]}: {error.strerror}")
        return NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_EXECUTABLE
    return isolation.wait_for(process.pid)


def set_fabric(settings: Settings) -> None:
    if settings.leaves:
        routed.rebuild(settings)
    elif settings.own_switch:
        lossless.restart(settings)
    else:
        bridge.shape(settings)


def run_lab(settings: Settings, accelerator: str, command: list[str]) -> int:
    crosstalk = find_program("crosstalk")
    start_host = prepare_hosts(settings, accelerator)
    isolation.enter()

    run(crosstalk, "keygen", KEY_FILE)
    bridge.build_common(settings)
    if not settings.leaves:
        (lossless if settings.own_switch else bridge).build(settings)
    set_fabric(settings)
    processes = {}
    for host in settings.hosts:
        write_start_script(host, settings, crosstalk)
        processes[host] = start_host(host, settings)
        settings.process_ids[host.name] = processes[host].pid
    settings.save()

    deadline = time.monotonic() + BOOT_SECONDS + BOOT_SECONDS_PER_HOST * settings.host_count
    for host, process in processes.items():
        wait_until_ready(host, process, deadline)
        if settings.light:
            light.add_static_neighbours(host, settings)
    return run_command(command, settings, crosstalk)
