"""The command line of crosstalk-lab: starting a lab, and the commands used within one."""

import argparse
import os
import signal
import sys
from dataclasses import replace
from typing import Any, NoReturn

from . import exporter, faults, guests, light, remote, vendor_exporter
from .lab import run_lab, set_fabric
from .settings import (
    DPDK_NICS, MAX_HOSTS, MAX_RAILS, MAX_SWITCHES, QOS_MODES, Settings, parse_rate, parse_weights,
)
from .system import LabError, add_system_path, say

LAB_FAILED = 125

USAGE = """crosstalk-lab [OPTIONS] -- COMMAND
       crosstalk-lab exec HOST -- COMMAND       within a lab: run COMMAND on a host, leaf or spine
       crosstalk-lab qos MODE [--weights A:B]   within a lab: change the switch's queues
       crosstalk-lab fault FAULT... | none      within a lab: replace the faults
       crosstalk-lab export PRESET -- COMMAND   within a lab: run COMMAND with a vendor's metrics
       crosstalk-lab rewire [--leaves N] ...    within a routed lab: change its topology"""

DESCRIPTION = """Starts hosts h1, h2, ... with agents on an emulated fabric, runs COMMAND with
CROSSTALK_HOSTS and CROSSTALK_KEY_FILE set, and removes everything. It exits with COMMAND's status,
or 125 if the lab itself failed."""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise LabError(f"{message}; see `crosstalk-lab --help`")


def add_topology_flags(parser: Parser) -> None:
    add = parser.add_argument
    add("--leaves", type=int, metavar="N",
        help="leaf switches of a routed fabric, divided among the rails"
        " (default: one for each rail, or 2 with one rail)")
    add("--spines", type=int, metavar="N",
        help="spine switches of a routed fabric, with ECMP over them (default: 2)")
    add("--rail-only", action="store_true",
        help="do not connect the rails to each other; each has its own spines")
    add("--uplink", metavar="RATE",
        help="the speed of links between switches (default: the same as --link to a spine,"
        " or the sum of all hosts' links with --switches)")


def topology_of(flags: argparse.Namespace, rails: int) -> dict[str, Any]:
    leaves = max(rails, 2) if flags.leaves is None else flags.leaves
    if flags.rail_only and rails < 2:
        raise LabError("--rail-only needs at least two rails; add --rails 2")
    spines = require_between("--spines", 2 if flags.spines is None else flags.spines, 1,
                             MAX_SWITCHES)
    return {
        "leaves": require_between("--leaves", leaves, 1, MAX_SWITCHES),
        "spines": 0 if flags.rail_only and leaves == rails else spines,
        "rail_only": flags.rail_only,
    }


def make_parser() -> Parser:
    parser = Parser(prog="crosstalk-lab", usage=USAGE, description=DESCRIPTION)
    add = parser.add_argument
    add("--hosts", type=int, default=3, metavar="N", help="the number of hosts (default: 3)")
    add("--link", default="20Mb/s", metavar="RATE",
        help="each port's speed in each direction, or none for no limit (default: 20Mb/s)")
    add("--mtu", type=int, default=4200, metavar="BYTES", help="the fabric's MTU (default: 4200)")
    add("--rails", type=int, default=1, metavar="N", help="fabric ports per host (default: 1)")
    add("--vrf", action="store_true", help="give each guest a VRF named etl, on a VLAN of eth0")
    add("--dpdk-nic", choices=DPDK_NICS,
        help="make each guest's dpdk0 this PCI device, bound to vfio-pci behind an IOMMU"
        " (default: a packet socket)")
    add("--qos", choices=QOS_MODES,
        help="none: one shared queue (the default); priority: a low-priority queue for CS1;"
        " pfc: all traffic in one lossless class; pfc-isolated: only DSCP 26 is lossless")
    add("--weights", metavar="A:B",
        help="with pfc-isolated: the weights of DSCP 26 and of other traffic"
        " (default: DSCP 26 has strict priority)")
    add("--switches", type=int, metavar="N",
        help="switches in a chain, with the hosts divided among them in order (default: 1)")
    add_topology_flags(parser)
    add("--fault", action="append", default=[],
        help="inject a fault: " + faults.FORMS.replace("%", "%%"))
    add("--light", action="store_true",
        help="run hosts as namespaces instead of virtual machines: faster, but without RDMA")
    add("--accel", choices=guests.ACCELERATORS, default="auto",
        help="how guests run: kvm, or tcg for software emulation (default: KVM if it works)")
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def command_of(words: list[str]) -> list[str]:
    command = words[1:] if words[:1] == ["--"] else words
    if not command:
        raise LabError("there is no command to run; end the line with `-- COMMAND`")
    return command


def require_between(flag: str, value: int, minimum: int, maximum: int) -> int:
    if not minimum <= value <= maximum:
        raise LabError(f"{flag} {value}: give a number from {minimum} to {maximum}")
    return value


def start(arguments: list[str]) -> int:
    flags = make_parser().parse_args(arguments)
    storm = any(fault.startswith("pause-storm") for fault in flags.fault)
    qos = flags.qos or ("pfc" if storm else "none")
    switches = 1 if flags.switches is None else flags.switches
    rails = require_between("--rails", flags.rails, 1, MAX_RAILS)
    is_routed = flags.leaves is not None or flags.spines is not None or flags.rail_only
    needs_switch = bool(qos.startswith("pfc") or flags.switches or flags.uplink or flags.fault)
    settings = Settings(
        host_count=require_between("--hosts", flags.hosts, 1, MAX_HOSTS),
        link_rate=parse_rate("--link", flags.link),
        mtu=require_between("--mtu", flags.mtu, 1280, 9216),
        light=flags.light,
        rails=rails,
        vrf=flags.vrf,
        own_switch=needs_switch and not is_routed,
        switches=require_between("--switches", switches, 1, flags.hosts),
        uplink_rate=parse_rate("--uplink", flags.uplink or "none"),
        qos=qos,
        weights=parse_weights(flags.weights),
        faults=flags.fault,
        dpdk_nic=flags.dpdk_nic,
        **(topology_of(flags, rails) if is_routed else {}),
    )
    settings.check()
    return run_lab(settings, flags.accel, command_of(flags.command))


def execute(arguments: list[str]) -> int:
    command = command_of(arguments[1:])
    settings = Settings.load()
    if arguments[0] in settings.switch_names or settings.light:
        # Python ignores SIGPIPE, and the command would inherit that.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if arguments[0] in settings.switch_names:
        os.execvp("ip", ["ip", "netns", "exec", arguments[0], *command])
    host = settings.host(arguments[0])
    if settings.light:
        return light.execute(host, settings, command)
    return remote.execute(host, command)


def export(arguments: list[str]) -> int:
    command = command_of(arguments[1:])
    Settings.load()
    return vendor_exporter.run_with_exporter(arguments[0], command)


def change_fabric(**changes: Any) -> int:
    settings = replace(Settings.load(), **changes)
    settings.check()
    set_fabric(settings)
    settings.save()
    return 0


def change_qos(arguments: list[str]) -> int:
    parser = Parser(prog="crosstalk-lab qos")
    parser.add_argument("mode", choices=QOS_MODES)
    parser.add_argument("--weights", metavar="A:B")
    flags = parser.parse_args(arguments)
    return change_fabric(qos=flags.mode, weights=parse_weights(flags.weights))


def change_faults(arguments: list[str]) -> int:
    if not arguments:
        raise LabError(f"fault needs an argument: none, or any of {faults.FORMS}")
    return change_fabric(faults=[] if arguments == ["none"] else arguments)


def change_topology(arguments: list[str]) -> int:
    parser = Parser(prog="crosstalk-lab rewire")
    add_topology_flags(parser)
    flags = parser.parse_args(arguments)
    settings = Settings.load()
    if not settings.leaves:
        raise LabError("only a routed fabric can be rewired; start a lab with --leaves")
    return change_fabric(faults=[], uplink_rate=parse_rate("--uplink", flags.uplink or "none"),
                         **topology_of(flags, settings.rails))


def main() -> NoReturn:
    add_system_path()
    arguments = sys.argv[1:]
    within_lab = {
        "exec": execute, "qos": change_qos, "fault": change_faults, "rewire": change_topology,
        "export": export, "serve-counters": exporter.serve,
    }
    try:
        if arguments and arguments[0] in within_lab:
            sys.exit(within_lab[arguments[0]](arguments[1:]))
        sys.exit(start(arguments))
    except (LabError, OSError) as error:
        say(str(error))
        sys.exit(LAB_FAILED)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
