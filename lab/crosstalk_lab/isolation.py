"""Isolates the lab in namespaces, so it needs no root, has no route out and leaves nothing."""

import ctypes
import os
import signal
import sys
from pathlib import Path
from types import FrameType

from .settings import STATE
from .system import LabError, run

NEW_MOUNTS = 0x00020000
NEW_USERS = 0x10000000
NEW_PROCESSES = 0x20000000
NEW_NETWORK = 0x40000000
SET_PARENT_DEATH_SIGNAL = 1
SENT_BY_TERMINAL = 0x80

STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}

libc = ctypes.CDLL(None, use_errno=True)


def unshare(flags: int) -> None:
    if libc.unshare(flags) != 0:
        raise LabError(
            f"cannot make namespaces: {os.strerror(ctypes.get_errno())}; allow unprivileged user"
            " namespaces (`sysctl kernel.unprivileged_userns_clone=1`), or leave the container"
        )


def wait_for(child: int) -> int:
    """Forwards signals to `child`, reaps orphans, and returns its status as a shell would."""
    awaited = STOP_SIGNALS | {signal.SIGCHLD}
    signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    while True:
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended == child:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code
        if ended == 0:
            received = signal.sigwaitinfo(awaited)
            # A signal from the terminal already reaches the child directly.
            if received.si_signo in STOP_SIGNALS and received.si_code != SENT_BY_TERMINAL:
                os.kill(child, received.si_signo)


def exit_on_signal(number: int, _frame: FrameType | None) -> None:
    sys.exit(128 + number)


def enter() -> None:
    """Forks, and returns as PID 1 of new namespaces. When that process exits, the whole lab ends.

    The original process waits outside, and exits with the same status.
    """
    user, group = os.getuid(), os.getgid()
    unshare(NEW_USERS | NEW_NETWORK | NEW_PROCESSES)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"0 {user} 1")
    Path("/proc/self/gid_map").write_text(f"0 {group} 1")
    for number in STOP_SIGNALS:
        signal.signal(number, exit_on_signal)

    wait_here, go_on = os.pipe()
    armed, tell_armed = os.pipe()
    if child := os.fork():
        os.close(tell_armed)
        os.read(armed, 1)
        os.write(go_on, b"!")
        sys.exit(wait_for(child))

    libc.prctl(SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    # If the parent died before that call, no signal will come. The pipes confirm that it is alive.
    os.close(go_on)
    os.close(tell_armed)
    if not os.read(wait_here, 1):
        sys.exit(1)

    unshare(NEW_MOUNTS)
    run("mount", "--make-rprivate", "/")
    run("mount", "--no-mtab", "-t", "proc", "proc", "/proc")
    run("mount", "--no-mtab", "-t", "tmpfs", "lab", "/run")
    STATE.mkdir()
