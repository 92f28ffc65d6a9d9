"""A lab's settings, and the names and addresses that follow from them."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .faults import LINK_KINDS, ROUTED_KINDS, Fault, parse_fault
from .system import LabError

# This is on the lab's private tmpfs, which disappears with the lab.
STATE = Path("/run/crosstalk-lab")
KEY_FILE = STATE / "key"
SETTINGS_FILE = STATE / "settings.json"

RATE_PREFIXES = {"k": 1e3, "m": 1e6, "g": 1e9}

QOS_MODES = ("none", "priority", "pfc", "pfc-isolated")
DPDK_NICS = ("virtio", "e1000e", "vmxnet3")
DPDK_PCI_SLOT = "10.0"

MAX_HOSTS = 250
MAX_RAILS = 8
MAX_SWITCHES = 32  # In each tier.
MIN_SLOW_LINK_RATE = 10_000  # Bits per second.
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
            *((f"dpdk{cable.rail}", cable.nic_bridge, settings.mtu) for cable in others),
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
            return [f"198.18.{10 + self.rail}.{number}", f"198.18.{30 + self.rail}.{number}"]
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
    dpdk_nic: str | None = None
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

    @property
    def spine_link_rate(self) -> int | None:
        return self.uplink_rate or self.link_rate

    def spines_of(self, leaf: str) -> list[str]:
        rail = self.leaf_names.index(leaf) * self.rails // self.leaves
        first = rail * self.spines if self.rail_only else 0
        return self.spine_names[first:first + self.spines]

    def switch_of(self, host: Host) -> int:
        return (host.number - 1) * self.switches // self.host_count

    def check(self) -> None:
        """Rejects invalid combinations, both at the start and after a change within the lab."""
        pauses = self.qos.startswith("pfc")
        if self.leaves:
            self.check_routed()
        else:
            self.check_flat_faults(pauses)
        if self.link_rate is None and (self.own_switch or self.qos != "none"):
            raise LabError("a link with no rate limit has no queue; give --link a rate")
        if self.vrf and self.light:
            raise LabError("--vrf needs the guests' own kernel; leave out --light")
        if self.dpdk_nic and self.light:
            raise LabError("--dpdk-nic needs a guest's PCI bus; leave out --light")
        if self.weights and self.qos != "pfc-isolated":
            raise LabError("--weights divides a link between two classes; add --qos pfc-isolated")

    def check_flat_faults(self, pauses: bool) -> None:
        for fault in map(parse_fault, self.faults):
            names_switch = fault.place.startswith(("leaf", "spine"))
            if fault.kind in ROUTED_KINDS or fault.direction or names_switch:
                raise fault.error("only a routed fabric has this fault; start a lab with --leaves")
            self.check_host_link(fault)
            if fault.kind == "pause-storm" and not pauses:
                raise LabError("a pause storm needs a lossless class; add --qos pfc")
        if (pauses or self.faults) and not self.own_switch:
            raise LabError("this lab's switch is a Linux bridge; start a lab with --qos pfc")

    def check_routed(self) -> None:
        if self.qos.startswith("pfc") or self.switches > 1 or self.vrf:
            raise LabError("a routed fabric (--leaves, --spines) does not support --qos pfc,"
                           " --switches or --vrf; leave out one or the other")
        if self.leaves % self.rails or self.leaves // self.rails > self.host_count:
            raise LabError(f"--leaves {self.leaves}: each rail needs the same number of leaves, and"
                           f" each leaf needs a host; give a multiple of {self.rails}, up to"
                           f" {self.rails * self.host_count}")
        for fault in map(parse_fault, self.faults):
            if fault.kind in LINK_KINDS:
                self.check_link(fault)
            elif fault.kind == "down":
                if fault.place not in self.switch_names:
                    self.check_link(fault)
            elif fault.kind == "silent":
                if fault.place not in self.switch_names:
                    raise fault.error(f"there is no switch {fault.place!r}; {self.switch_list()}")
            elif fault.kind == "swap":
                if self.rails < 2:
                    raise LabError("swap exchanges the cables of eth0 and eth1; add --rails 2")
                self.host(fault.place)
            else:
                raise LabError(f"Linux routers cannot inject {fault.kind}; leave out --leaves")

    def check_link(self, fault: Fault) -> None:
        if fault.place.startswith(("leaf", "spine")):
            self.check_uplink(fault)
            rate = self.spine_link_rate
        else:
            self.check_host_link(fault)
            rate = self.link_rate
        if fault.kind != "slow-link":
            return
        if rate is None:
            raise fault.error("a link with no rate limit cannot be slowed; give --link a rate")
        if rate * fault.value < MIN_SLOW_LINK_RATE:
            raise fault.error(f"that is less than {MIN_SLOW_LINK_RATE // 1000} kb/s;"
                              " give a larger share")

    def check_uplink(self, fault: Fault) -> None:
        leaf, _, spine = fault.place.partition("/")
        for name in filter(None, (leaf, spine)):
            if name not in self.switch_names:
                raise fault.error(f"there is no switch {name!r}; {self.switch_list()}")
        if leaf not in self.leaf_names or spine not in self.spine_names:
            raise fault.error("name an uplink as LEAF/SPINE, such as leaf1/spine1")
        if spine not in self.spines_of(leaf):
            raise fault.error(f"{spine} is on another rail; {leaf} has uplinks to"
                              f" {name_range(self.spines_of(leaf))}")

    def check_host_link(self, fault: Fault) -> None:
        host = self.host(fault.place.partition("/")[0])
        cables = [Cable(host, rail) for rail in range(self.rails)]
        if not any(fault.place in cable.names for cable in cables):
            ports = name_range([cable.interface for cable in cables])
            raise fault.error(f"there is no port {fault.place!r}; {host.name} has {ports}")

    def switch_list(self) -> str:
        spines = name_range(self.spine_names) if self.spines else "no spines"
        return f"this lab has {name_range(self.leaf_names)}, and {spines}"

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


def name_range(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}"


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
