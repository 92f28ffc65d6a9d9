"""A lab's shape, and the names and addresses that follow from it."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .system import LabError

# On a file system of the lab's own, which goes when the lab does.
STATE = Path("/run/crosstalk-lab")
KEY_FILE = STATE / "key"
SETTINGS_FILE = STATE / "settings.json"

RATE_PREFIXES = {"k": 1e3, "m": 1e6, "g": 1e9}

MOST_HOSTS = 250
AGENT_PORT = 7471
SHELL_PORT = 7470
# Addresses come from the range that RFC 2544 sets aside for benchmarks.
CONTROLLER_ADDRESS = "198.19.1.1"


@dataclass(frozen=True)
class Nic:
    name: str  # On the host.
    outer_name: str  # On the switch's side.
    mac: str
    bridge: str
    mtu: int


@dataclass(frozen=True)
class Host:
    number: int

    @property
    def name(self) -> str:
        return f"h{self.number}"

    @property
    def control_address(self) -> str:
        return f"198.19.0.{self.number}"

    @property
    def nic_bridge(self) -> str:
        """Joins the kernel's and DPDK's interfaces before the one cable, as a NIC's own switch."""
        return f"{self.name}-nic"

    @property
    def uplink(self) -> str:
        """The host's end of the cable. The switch's end has the host's name."""
        return f"{self.name}-up"

    @property
    def log(self) -> Path:
        return STATE / f"{self.name}.log"

    @property
    def start_script(self) -> Path:
        return STATE / f"{self.name}.sh"

    def nics(self, mtu: int) -> list[Nic]:
        def nic(index: int, name: str, bridge: str, size: int) -> Nic:
            mac = f"52:54:00:00:{index:02x}:{self.number:02x}"
            return Nic(name, f"{self.name}-{name}", mac, bridge, size)

        return [
            nic(0, "eth0", self.nic_bridge, mtu),
            nic(1, "dpdk0", self.nic_bridge, mtu),
            nic(2, "ctl0", "control", 1500),
        ]


@dataclass
class Settings:
    host_count: int
    link_rate: int | None  # Bits per second. None: as fast as the CPUs go.
    mtu: int
    light: bool
    process_ids: dict[str, int] = field(default_factory=dict)  # By host, once started.

    @property
    def hosts(self) -> list[Host]:
        return [Host(number) for number in range(1, self.host_count + 1)]

    def host(self, name: str) -> Host:
        for host in self.hosts:
            if host.name == name:
                return host
        raise LabError(f"there is no host {name!r}; this lab has h1 to h{self.host_count}")

    def save(self) -> None:
        SETTINGS_FILE.write_text(json.dumps(asdict(self)))

    @staticmethod
    def load() -> "Settings":
        if not SETTINGS_FILE.exists():
            raise LabError("this works only within a lab; start one with `crosstalk-lab -- bash`")
        return Settings(**json.loads(SETTINGS_FILE.read_text()))


def parse_rate(text: str) -> int | None:
    if text == "none":
        return None
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([kKmMgG])(?:b/s|bps|bit|bit/s)?", text.strip())
    rate = round(float(match[1]) * RATE_PREFIXES[match[2].lower()]) if match else 0
    if rate < 100_000:
        raise LabError(
            f"--link {text}: write a rate of 100 kb/s or more, such as 20M or 1Gb/s; or none"
        )
    return rate
