"""The default fabric, a Linux bridge with rate-limited links; and the control network."""

from pathlib import Path

from .settings import CONTROLLER_ADDRESS, Settings
from .system import batch

# The bytes that a frame takes on a real wire beyond its header and payload: preamble, FCS and gap.
FRAMING_BYTES = 24
# Smaller queues drop packets, and Soft-RoCE's go-back-N recovery then makes the results noisy.
QUEUE_BYTES = 2_000_000
# The share of a link that the low-priority class is guaranteed.
LOW_PRIORITY_FLOOR = 0.05


def add_bridge(name: str, mtu: int) -> str:
    return f"link add {name} mtu {mtu} up type bridge mcast_snooping 0"


def build_common(settings: Settings) -> None:
    """Creates what every kind of fabric needs: the control network and each NIC's bridge."""
    # The fabric's own interfaces must send nothing, not even IPv6 neighbour discovery.
    ipv6_off = Path("/proc/sys/net/ipv6/conf/default/disable_ipv6")
    if ipv6_off.exists():
        ipv6_off.write_text("1")
    batch("ip", [
        "link set lo up",
        add_bridge("control", 1500),
        f"address add {CONTROLLER_ADDRESS}/16 dev control",
        *(add_bridge(cable.nic_bridge, settings.mtu) for cable in settings.cables),
    ])


def build(settings: Settings) -> None:
    mtu = settings.mtu
    lines = [add_bridge("fabric", mtu)]
    for cable in settings.cables:
        lines += [
            f"link add {cable.port} mtu {mtu} type veth peer name {cable.uplink} mtu {mtu}",
            f"link set dev {cable.port} master fabric up",
            f"link set dev {cable.uplink} master {cable.nic_bridge} up",
        ]
    batch("ip", lines)


def queues(device: str, rate: int, mtu: int, qos: str) -> list[str]:
    """Returns the tc commands that limit `device` to `rate` and set up its queues."""
    frame = mtu + 14 + FRAMING_BYTES
    # The burst is large enough to make up for a late timer, and too small to affect a measurement.
    burst = 2 * frame + rate // 8000

    def add_class(parent: str, number: str, floor: float, priority: int) -> str:
        return (
            f"class add dev {device} parent {parent} classid {number} htb rate {floor:.0f}bit"
            f" ceil {rate}bit burst {burst} cburst {burst} quantum {frame}"
            f" overhead {FRAMING_BYTES} prio {priority}"
        )

    low_floor = rate * LOW_PRIORITY_FLOOR if qos == "priority" else 0
    lines = [
        # Replacing an HTB qdisc by another would keep its classes, so install a pfifo in between.
        f"qdisc replace dev {device} root handle 2: pfifo",
        f"qdisc replace dev {device} root handle 1: htb default 10",
        add_class("1:", "1:1", rate, 0),
        add_class("1:1", "1:10", rate - low_floor, 0),
        f"qdisc add dev {device} parent 1:10 bfifo limit {QUEUE_BYTES}",
    ]
    if qos == "priority":
        cs1 = f"filter add dev {device} parent 1: protocol"
        lines += [
            add_class("1:1", "1:20", low_floor, 7),
            f"qdisc add dev {device} parent 1:20 bfifo limit {QUEUE_BYTES}",
            f"{cs1} ip prio 1 u32 match ip tos 0x20 0xfc flowid 1:20",
            f"{cs1} ipv6 prio 2 u32 match ip6 priority 0x20 0xfc flowid 1:20",
        ]
    return lines


def shape(settings: Settings) -> None:
    """Applies the link rate and the queues to both directions of every cable."""
    if rate := settings.link_rate:
        devices = [device for cable in settings.cables for device in (cable.port, cable.uplink)]
        batch("tc", [
            line for device in devices for line in queues(device, rate, settings.mtu, settings.qos)
        ])
