"""A lab's settings, and the names and addresses that follow from them."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .faults import ROUTED_KINDS, parse_fault
from .system import LabError

# This is on the lab's private tmpfs, which disappears with the lab.
STATE = Path("/run/crosstalk-lab")
KEY_FILE = STATE / "key"
SETTINGS_FILE = STATE / "settings.json"

RATE_PREFIXES = {"k": 1e3, "m": 1e6, "g": 1e9}

QOS_MODES = ("none", "priority", "pfc", "pfc-isolated")

MAX_HOSTS = 250
MAX_RAILS = 8
MAX_SWITCHES = 32  # In each tier.
AGENT_PORT = 7471
SHELL_PORT = 7470
# Addresses come from the range that RFC 2544 sets aside for benchmarks.
CONTROLLER_ADDRESS = "198.19.1.1"


@dataclass(frozen=True)
class Nic:
    name: str  # The interface's name on the host.
    outer_name: str  # The name of its other end, on the fabric's side.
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
    def log(self) -> Path:
        return STATE / f"{self.name}.log"

    @property
    def start_script(self) -> Path:
        return STATE / f"{self.name}.sh"

    def nics(self, settings: "Settings") -> list[Nic]:
        first, *others = (Cable(self, rail) for rail in range(settings.rails))
        parts = [
            (first.interface, first.nic_bridge, settings.mtu),
            ("dpdk0", first.nic_bridge, settings.mtu),
            ("ctl0", "control", 1500),
            *((cable.interface, cable.nic_bridge, settings.mtu) for cable in others),
        ]
        nics = []
        for index, (name, bridge, mtu) in enumerate(parts):
            mac = f"52:54:00:00:{index:02x}:{self.number:02x}"
            nics.append(Nic(name, f"{self.name}-{name}", mac, bridge, mtu))
        return nics


@dataclass(frozen=True)
class Cable:
    host: Host
    rail: int

    @property
    def interface(self) -> str:
        return f"eth{self.rail}"

    @property
    def full_name(self) -> str:
        return f"{self.host.name}/{self.interface}"

    @property
    def names(self) -> tuple[str, str]:
        """The names by which a fault may refer to this cable."""
        return self.host.name, self.full_name

    @property
    def addresses(self) -> list[str]:
        """The addresses that host.sh assigns to the host's end."""
        number = self.host.number
        if self.rail:
            return [f"198.18.{10 + self.rail}.{number}"]
        return [f"198.18.0.{number}", f"198.18.1.{number}", f"fd00:198:18::{number}"]

    @property
    def port(self) -> str:
        """The name of the interface at the switch's end."""
        return f"{self.host.name}.{self.rail}" if self.rail else self.host.name

    @property
    def uplink(self) -> str:
        """The name of the interface at the host's end."""
        return f"{self.port}-up"

    @property
    def nic_bridge(self) -> str:
        """The bridge that joins the kernel's and DPDK's interfaces to one cable, as a NIC does."""
        return f"{self.port}-nic"


@dataclass
class Settings:
    host_count: int
    link_rate: int | None  # Bits per second, or None for no limit.
    mtu: int
    light: bool
    rails: int
    vrf: bool
    own_switch: bool  # Whether crosstalk-switch is used instead of a Linux bridge.
    switches: int
    uplink_rate: int | None
    qos: str
    # The weights of RoCE and of other traffic. If empty, RoCE has strict priority.
    weights: list[int]
    faults: list[str]
    leaves: int = 0  # The total over all rails, or zero if the fabric is not routed.
    spines: int = 0  # The number in each plane.
    rail_only: bool = False
    # The keys are names of hosts, or "switch".
    process_ids: dict[str, int] = field(default_factory=dict)

    @property
    def hosts(self) -> list[Host]:
        return [Host(number) for number in range(1, self.host_count + 1)]

    @property
    def cables(self) -> list[Cable]:
        return [Cable(host, rail) for host in self.hosts for rail in range(self.rails)]

    @property
    def leaf_names(self) -> list[str]:
        return [f"leaf{number + 1}" for number in range(self.leaves)]

    @property
    def spine_names(self) -> list[str]:
        planes = self.rails if self.rail_only else 1
        return [f"spine{number + 1}" for number in range(planes * self.spines)]

    @property
    def switch_names(self) -> list[str]:
        return self.leaf_names + self.spine_names

    def switch_of(self, host: Host) -> int:
        return (host.number - 1) * self.switches // self.host_count

    def check(self) -> None:
        """Rejects invalid combinations, both at the start and after a change within the lab."""
        pauses = self.qos.startswith("pfc")
        if self.leaves:
            self.check_routed()
        elif any(parse_fault(fault).kind in ROUTED_KINDS for fault in self.faults):
            raise LabError("down and swap are faults of a routed fabric; start a lab with --leaves")
        elif (pauses or self.faults) and not self.own_switch:
            raise LabError("this lab's switch is a Linux bridge; start a lab with --qos pfc")
        if self.link_rate is None and (self.own_switch or self.qos != "none"):
            raise LabError("a link with no rate limit has no queue; give --link a rate")
        if self.vrf and self.light:
            raise LabError("--vrf needs the guests' own kernel; leave out --light")
        if self.weights and self.qos != "pfc-isolated":
            raise LabError("--weights divides a link between two classes; add --qos pfc-isolated")
        for fault in map(parse_fault, [] if self.leaves else self.faults):
            if not any(fault.place in cable.names for cable in self.cables):
                self.host(fault.place)
            if fault.kind == "pause-storm" and not pauses:
                raise LabError("a pause storm needs a lossless class; add --qos pfc")

    def check_routed(self) -> None:
        if self.qos.startswith("pfc") or self.switches > 1 or self.vrf:
            raise LabError("a routed fabric (--leaves, --spines) does not support --qos pfc,"
                           " --switches or --vrf; leave out one or the other")
        if self.leaves % self.rails or self.leaves // self.rails > self.host_count:
            raise LabError(f"--leaves {self.leaves}: each rail needs the same number of leaves, and"
                           f" each leaf needs a host; give a multiple of {self.rails}, up to"
                           f" {self.rails * self.host_count}")
        uplinks = [f"{leaf}/{spine}" for leaf in self.leaf_names for spine in self.spine_names]
        places = {*self.switch_names, *uplinks, *(cable.full_name for cable in self.cables)}
        for fault in map(parse_fault, self.faults):
            if fault.kind not in ROUTED_KINDS:
                raise LabError(f"Linux routers cannot inject {fault.kind}; leave out --leaves")
            if fault.kind == "swap" and self.rails < 2:
                raise LabError("swap exchanges the cables of eth0 and eth1; add --rails 2")
            if fault.kind == "swap" or fault.place not in places:
                self.host(fault.place)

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


def parse_rate(flag: str, text: str) -> int | None:
    if text == "none":
        return None
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([kKmMgG])(?:b/s|bps|bit|bit/s)?", text.strip())
    rate = round(float(match[1]) * RATE_PREFIXES[match[2].lower()]) if match else 0
    if rate < 100_000:
        raise LabError(
            f"{flag} {text}: write a rate of 100 kb/s or more, such as 20M or 1Gb/s; or none"
        )
    return rate


def parse_weights(text: str | None) -> list[int]:
    if text is not None and not re.fullmatch(r"[1-9]\d*:[1-9]\d*", text):
        raise LabError(f"--weights {text}: write RoCE's weight and the others', such as 50:50")
    return list(map(int, text.split(":"))) if text else []
