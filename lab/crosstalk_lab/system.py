"""Helpers that find and run the system's tools, and report failures as LabError."""

import os
import shutil
import subprocess
import sys
from importlib import resources
from pathlib import Path

PACKAGES = {
    "busybox": "busybox-static",
    "depmod": "kmod",
    "ethtool": "ethtool",
    "ip": "iproute2",
    "modprobe": "kmod",
    "nsenter": "util-linux",
    "qemu-system-x86_64": "qemu-system-x86",
    "rdma": "iproute2",
    "tc": "iproute2",
    "unshare": "util-linux",
}


class LabError(Exception):
    """The lab itself failed. The text names the cause and the remedy."""


def say(text: str) -> None:
    print(f"crosstalk-lab: {text}", file=sys.stderr, flush=True)


def add_system_path() -> None:
    """Debian leaves sbin off an ordinary user's PATH."""
    os.environ["PATH"] = os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin"


def require(*tools: str) -> None:
    missing = sorted({PACKAGES[tool] for tool in tools if shutil.which(tool) is None})
    if missing:
        raise LabError(f"tools are missing; run `apt-get install {' '.join(missing)}`")


def find_program(name: str) -> Path:
    beside = Path(sys.argv[0]).resolve().with_name(name)
    found = str(beside) if beside.exists() else shutil.which(name)
    if found is None:
        raise LabError(f"{name} is neither beside this program nor on PATH; build it first")
    return Path(found).resolve()


def require_taps(who: str, otherwise: str) -> None:
    if not os.access("/dev/net/tun", os.R_OK | os.W_OK):
        raise LabError(f"{who} /dev/net/tun; run `chmod 666 /dev/net/tun`, or {otherwise}")


def run(*command: str | Path, text: str = "", cwd: Path | None = None, timeout: int = 60) -> str:
    """Runs the command with `text` as its input, and returns its output."""
    shown = " ".join(map(str, command))
    try:
        done = subprocess.run(
            command, input=text, cwd=cwd, timeout=timeout, capture_output=True, text=True
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise LabError(f"`{shown}` failed: {error}") from error
    if done.returncode != 0:
        raise LabError(f"`{shown}` failed: {done.stderr.strip()}")
    return done.stdout


def batch(tool: str, lines: list[str], namespace: str = "") -> None:
    within = ["-netns", namespace] if namespace else []
    run(tool, *within, "-batch", "-", text="\n".join(lines) + "\n")


def start(command: list[str], log: Path) -> "subprocess.Popen[bytes]":
    """Starts a process in its own session, so that Ctrl-C for the user's command spares it."""
    with log.open("ab") as output:
        return subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )


def script(name: str) -> str:
    """Returns the text of one of this package's shell scripts."""
    return resources.files(__package__).joinpath(name).read_text()
