"""The command line."""

import argparse
import signal
import sys
from typing import NoReturn

from . import guests, light, remote, switch
from .lab import run_lab
from .settings import MOST_HOSTS, Settings, parse_rate
from .system import LabError, add_system_path, say

LAB_FAILED = 125

USAGE = """crosstalk-lab [OPTIONS] -- COMMAND
       crosstalk-lab exec HOST -- COMMAND    within a lab: run COMMAND on a host
       crosstalk-lab qos none|priority       within a lab: change the switch's queues"""

DESCRIPTION = """Starts hosts h1, h2, ... with agents on an emulated fabric, runs COMMAND with
CROSSTALK_HOSTS and CROSSTALK_KEY_FILE set, and removes everything. It exits with COMMAND's status,
or 125 if the lab itself failed."""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise LabError(f"{message}; see `crosstalk-lab --help`")


def make_parser() -> Parser:
    parser = Parser(prog="crosstalk-lab", usage=USAGE, description=DESCRIPTION)
    add = parser.add_argument
    add("--hosts", type=int, default=3, metavar="N", help="how many (3)")
    add("--link", default="20Mb/s", metavar="RATE",
        help="each port's speed, each way; or none, for unshaped (20Mb/s)")
    add("--mtu", type=int, default=4200, metavar="BYTES", help="of the fabric (4200)")
    add("--qos", choices=switch.QOS_MODES, default="none",
        help="one shared queue, or a low-priority queue for CS1 (none)")
    add("--light", action="store_true", help="namespaces in place of guests: quick, but no RDMA")
    add("--accel", choices=guests.ACCELERATORS, default="auto",
        help="how guests run: KVM where it works, or software emulation (auto)")
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def command_of(words: list[str]) -> list[str]:
    command = words[1:] if words[:1] == ["--"] else words
    if not command:
        raise LabError("there is no command to run; end the line with `-- COMMAND`")
    return command


def start(arguments: list[str]) -> int:
    flags = make_parser().parse_args(arguments)
    if not 1 <= flags.hosts <= MOST_HOSTS:
        raise LabError(f"--hosts {flags.hosts}: give a number from 1 to {MOST_HOSTS}")
    if not 1280 <= flags.mtu <= 9216:
        raise LabError(f"--mtu {flags.mtu}: give a number from 1280 to 9216")
    settings = Settings(flags.hosts, parse_rate(flags.link), flags.mtu, flags.light)
    return run_lab(settings, flags.qos, flags.accel, command_of(flags.command))


def execute(arguments: list[str]) -> int:
    command = command_of(arguments[1:])
    settings = Settings.load()
    host = settings.host(arguments[0])
    if settings.light:
        # Python ignores it, and the command would inherit that.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        return light.execute(host, settings, command)
    return remote.execute(host, command)


def change_qos(arguments: list[str]) -> int:
    if len(arguments) != 1 or arguments[0] not in switch.QOS_MODES:
        raise LabError(f"qos takes one of {', '.join(switch.QOS_MODES)}")
    switch.shape(Settings.load(), arguments[0])
    return 0


def main() -> NoReturn:
    add_system_path()
    arguments = sys.argv[1:]
    try:
        if arguments[:1] == ["exec"]:
            sys.exit(execute(arguments[1:]))
        if arguments[:1] == ["qos"]:
            sys.exit(change_qos(arguments[1:]))
        sys.exit(start(arguments))
    except (LabError, OSError) as error:
        say(str(error))
        sys.exit(LAB_FAILED)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
