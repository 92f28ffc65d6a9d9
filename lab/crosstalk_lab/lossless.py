"""The fabric as emulated by crosstalk-switch, with PFC, ECN, counters and faults."""

from . import service
from .bridge import LOW_PRIORITY_FLOOR
from .faults import parse_fault
from .settings import CONTROLLER_ADDRESS, STATE, Cable, Settings
from .system import batch, find_program

LAYOUT_FILE = STATE / "switch.layout"

ROCE_DSCP, CS1 = 26, 8
ROCE_PRIORITY, LOW_PRIORITY = 3, 1
# The length of a tap's queue, where frames wait while the switch process is not running.
TAP_FRAMES = 20_000


def policy(settings: Settings) -> list[str]:
    """Returns the layout's QoS lines. A DSCP that is not listed has priority 0, which is lossy."""
    if settings.qos == "pfc":
        every_dscp = [f"dscp {dscp} {ROCE_PRIORITY}" for dscp in range(64)]
        return [*every_dscp, f"priority {ROCE_PRIORITY} 1 0"]
    if settings.qos == "pfc-isolated":
        roce, others = settings.weights or (0, 0)
        return [f"dscp {ROCE_DSCP} {ROCE_PRIORITY}", f"priority {ROCE_PRIORITY} 1 {roce}",
                f"priority 0 0 {others}"]
    if settings.qos == "priority":
        return [f"dscp {CS1} {LOW_PRIORITY}", f"priority {LOW_PRIORITY} 0 {LOW_PRIORITY_FLOOR}",
                f"priority 0 0 {1 - LOW_PRIORITY_FLOOR}"]
    return []


def cable_line(cable: Cable, settings: Settings, rate: int) -> str:
    faults = {
        fault.kind: fault.value for fault in map(parse_fault, settings.faults)
        if fault.place in cable.names
    }
    peer = cable.full_name if settings.rails > 1 else cable.host.name
    return (
        f"cable {cable.port} {peer} {settings.switch_of(cable.host)}"
        f" {rate * faults.get('slow-link', 1)} {faults.get('mtu', settings.mtu):.0f}"
        f" {faults.get('loss', 0)} {int('remark' not in faults)} {faults.get('pause-storm', 0)}"
    )


def layout(settings: Settings, rate: int) -> str:
    # By default an uplink is as fast as all hosts together, so it is never the bottleneck.
    uplink = settings.uplink_rate or rate * len(settings.cables)
    return "\n".join([
        f"listen {CONTROLLER_ADDRESS} {service.METRICS_PORT}",
        f"switches {settings.switches} {uplink} {settings.mtu}",
        *policy(settings),
        *(cable_line(cable, settings, rate) for cable in settings.cables),
    ]) + "\n"


def build(settings: Settings) -> None:
    batch("ip", [line for cable in settings.cables for line in (
        f"tuntap add {cable.port} mode tap",
        f"link set dev {cable.port} mtu {settings.mtu} txqueuelen {TAP_FRAMES}"
        f" master {cable.nic_bridge} up",
    )])


def restart(settings: Settings) -> None:
    """Restarts the switch. As on a real one, queued frames are lost and the counters reset."""
    LAYOUT_FILE.write_text(layout(settings, settings.link_rate or 0))
    service.restart(settings, [str(find_program("crosstalk-switch")), str(LAYOUT_FILE)])
    # A bridge may take a second to notice that a tap's carrier is back. A query makes it check now.
    batch("ip", [f"link show dev {cable.port}" for cable in settings.cables])
