"""Opens pages in Firefox, through its own Marionette protocol, since Debian has no geckodriver."""

import base64
import json
import socket
import subprocess
from pathlib import Path

from harness import wait_until
from layout import INSPECTION, check_layout

# Port 0 lets it choose a free one. The rest keep it from contacting any other host.
PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True, "network.proxy.type": 0,
               "network.captive-portal-service.enabled": False,
               "network.connectivity-service.enabled": False}


class Firefox:
    def __init__(self, profile):
        self.profile = profile
        profile.mkdir()
        (profile / "user.js").write_text("".join(
            f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items()))

    def __enter__(self):
        self.process = subprocess.Popen(
            ["firefox-esr", "--headless", "--marionette", "--profile", self.profile],
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        port = self.profile / "MarionetteActivePort"
        wait_until(lambda: port.exists() and port.read_text(), seconds=90)
        connection = socket.create_connection(("127.0.0.1", int(port.read_text())), timeout=60)
        self.stream = connection.makefile("rwb")
        self.receive()
        self.call("NewSession")
        self.call("SetWindowRect", width=1400, height=1000)
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(timeout=30)

    def receive(self):
        length = b""
        while (byte := self.stream.read(1)).isdigit():
            length += byte
        return json.loads(self.stream.read(int(length)))

    def call(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert error is None, error
        return result

    def open(self, path, width):
        """Shows the page in a frame, because Firefox's window cannot be as narrow as a phone."""
        holder = self.profile / "holder.html"
        holder.write_text(f"""<body style="margin: 0"><iframe src="{Path(path).resolve().as_uri()}"
            width="{width}" height="2400" scrolling="no" style="border: 0"></iframe>""")
        self.call("Navigate", url=holder.as_uri())
        self.call("SwitchToFrame", id=0)
        check_layout(self.call("ExecuteScript", script=INSPECTION, args=[])["value"], width)

    def save_picture(self, path):
        Path(path).write_bytes(base64.b64decode(self.call("TakeScreenshot", full=True)["value"]))
