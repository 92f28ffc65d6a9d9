"""Runs a command in a guest, with this process's input, output and exit status."""

import os
import select
import shlex
import socket
import threading
from contextlib import suppress

from .settings import CONTROLLER_ADDRESS, SHELL_PORT, Host
from .system import LabError

CONNECT_SECONDS = 30
# How long to wait, after the command has exited, for output from its background processes.
LINGER_SECONDS = 0.5
PASSED_VARIABLES = ("CROSSTALK_HOSTS", "CROSSTALK_KEY_FILE", "CROSSTALK_SWITCHES", "PATH")


def request(command: list[str], port: int) -> str:
    """Returns a shell line that connects back three times: for stdin, stdout and stderr."""
    back = f"/dev/tcp/{CONTROLLER_ADDRESS}/{port}"
    variables = [f"{name}={os.environ[name]}" for name in PASSED_VARIABLES if name in os.environ]
    words = shlex.join(["env", f"--chdir={os.getcwd()}", "--", *variables, *command])
    return f"{words} <{back} >{back} 2>{back}; echo $?; exit\n"


def forward_input(stream: socket.socket) -> None:
    # The command need not read its input.
    with suppress(OSError):
        while data := os.read(0, 65536):
            stream.sendall(data)
    with suppress(OSError):
        stream.shutdown(socket.SHUT_WR)


def forward_output(shell: socket.socket, outputs: dict[socket.socket, int]) -> bytes:
    """Copies the command's output. Returns the shell's own output, which is the exit status."""
    status = b""
    waiting = [shell, *outputs]
    while waiting:
        ready, _, _ = select.select(waiting, [], [], None if shell in waiting else LINGER_SECONDS)
        if not ready:
            break
        for stream in ready:
            data = stream.recv(65536)
            if stream is shell:
                status += data
            else:
                with open(outputs[stream], "wb", closefd=False) as output:
                    output.write(data)
            if not data or (stream is shell and status.endswith(b"\n")):
                waiting.remove(stream)
    return status


def execute(host: Host, command: list[str]) -> int:
    try:
        listener = socket.create_server((CONTROLLER_ADDRESS, 0))
        listener.settimeout(CONNECT_SECONDS)
        shell = socket.create_connection((host.control_address, SHELL_PORT), CONNECT_SECONDS)
        # Keepalives detect a guest that has died, which would otherwise block this forever.
        shell.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        shell.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 5)
        shell.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 2)
        shell.sendall(os.fsencode(request(command, listener.getsockname()[1])))
        stdin, stdout, stderr = (listener.accept()[0] for _ in range(3))
        threading.Thread(target=forward_input, args=[stdin], daemon=True).start()
        return int(forward_output(shell, {stdout: 1, stderr: 2}).split()[-1])
    except (OSError, ValueError, IndexError) as error:
        raise LabError(f"lost {host.name}: {error}; see {host.log}") from error
