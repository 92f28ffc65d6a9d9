"""The routed leaf-spine fabric. Each switch is a Linux router in a namespace, with ECMP."""

import socket
import sys
from collections import defaultdict
from pathlib import Path

from .bridge import queues
from .service import restart
from .settings import Settings
from .system import batch, run
from .wiring import Wiring

NAMESPACES = Path("/run/netns")
# Every leaf has this address, so that the hosts' ARP entries stay valid after rewiring.
GATEWAY_MAC = "52:54:00:ff:00:01"
# The hosts' ends of the cables. The kernel deletes a group much faster than one link at a time.
CABLE_GROUP = 1
HAS_IPV6 = Path("/proc/sys/net/ipv6").exists()

# The ECMP hash covers the addresses, the protocol and the ports. The usual policy would reuse the
# sending socket's hash, which a veth preserves. The hosts are configured for one flat subnet, so
# each leaf uses proxy ARP for the hosts on other leaves.
IPV4_SETTINGS: dict[str, int | str] = {
    "ip_forward": 1, "fib_multipath_hash_policy": 3, "fib_multipath_hash_fields": 0x37,
    "icmp_ratelimit": 0, "icmp_ratemask": 0, "conf/all/proxy_arp": 1, "conf/all/rp_filter": 0,
    "conf/default/rp_filter": 0,
}
IPV6_SETTINGS: dict[str, int | str] = {
    "conf/all/forwarding": 1, "fib_multipath_hash_policy": 3, "fib_multipath_hash_fields": 0x37,
    "icmp/ratelimit": 0, "icmp/ratemask": "", "conf/default/accept_dad": 0,
    "conf/default/disable_ipv6": 0, "conf/default/proxy_ndp": 1, "conf/all/proxy_ndp": 1,
}


def number_of(switch: str) -> tuple[int, int]:
    """Returns the last two parts of the switch's address: its tier, and its number in the tier."""
    is_leaf = switch.startswith("leaf")
    return 100 if is_leaf else 200, int(switch.removeprefix("leaf").removeprefix("spine"))


def ipv4_of(switch: str) -> str:
    return "198.18.{}.{}".format(*number_of(switch))


def ipv6_of(switch: str, prefix: str) -> str:
    return "{}::{}:{}".format(prefix, *number_of(switch))


def add_switch(switch: str) -> None:
    run("ip", "netns", "add", switch)
    values = {f"ipv4/{name}": value for name, value in IPV4_SETTINGS.items()}
    if HAS_IPV6:
        values |= {f"ipv6/{name}": value for name, value in IPV6_SETTINGS.items()}
    lines = [f"echo {value} >/proc/sys/net/{name}\n" for name, value in values.items()]
    run("ip", "netns", "exec", switch, "sh", "-e", text="".join(lines))


def create_links(wiring: Wiring) -> None:
    mtu = wiring.settings.mtu
    lines = [
        f"link add {cable.uplink} mtu {mtu} group {CABLE_GROUP} type veth peer name {cable.port}"
        f" mtu {mtu} address {GATEWAY_MAC} netns {wiring.leaf_of(cable)}"
        for cable in wiring.settings.cables
    ]
    lines += [
        f"link add {port.name} mtu {mtu} netns {port.switch} type veth"
        f" peer name {port.switch} mtu {mtu} netns {port.peer}" for port in wiring.uplinks
    ]
    batch("ip", lines)
    # DPDK's virtio driver may use TSO. Its packets are split here, as a NIC would split them.
    for cable in wiring.settings.cables:
        run("ethtool", "--offload", cable.uplink, "tso", "off")


def random_loss(device: str, share: float) -> list[str]:
    """Returns the tc commands that drop each frame arriving on `device` with probability `share`.

    The frame has crossed the link by then, so its sender is not told. It is at most one MTU long,
    because packets are segmented before they enter the fabric. Classic BPF needs no root.
    """
    program = [  # Each instruction is an opcode, two jump offsets and an operand.
        (0x20, 0, 0, 0xFFFFF038),  # Load 32 random bits (SKF_AD_OFF + SKF_AD_RANDOM).
        (0x25, 1, 0, round(share * 0xFFFFFFFF)),  # If they exceed this, skip one instruction.
        (0x06, 0, 0, 2),  # Return TC_ACT_SHOT.
        (0x06, 0, 0, 0),  # Return TC_ACT_OK.
    ]
    bytecode = ",".join([str(len(program)), *(" ".join(map(str, step)) for step in program)])
    return [f"qdisc add dev {device} ingress",
            f'filter add dev {device} ingress bpf direct-action bytecode "{bytecode}"']


def shape_links(wiring: Wiring) -> None:
    """Applies each link's rate, queues and loss. This is quickest while the links are down."""
    settings = wiring.settings
    lines = defaultdict[str, list[str]](list)
    for channel in wiring.channels:
        sender, receiver = channel.sender, channel.receiver
        if channel.rate:
            lines[sender.namespace] += queues(sender.device, channel.rate, settings.mtu,
                                              settings.qos)
        if channel.loss:
            lines[receiver.namespace] += random_loss(receiver.device, channel.loss)
    for namespace, commands in lines.items():
        batch("tc", commands, namespace)


def silence(switch: str) -> None:
    """Discards the ICMP that the switch itself sends. It still forwards that of others."""
    rule = ["rule", "add", "blackhole", "iif", "lo", "ipproto"]
    run("ip", "-netns", switch, "-4", *rule, str(socket.IPPROTO_ICMP))
    if HAS_IPV6:
        run("ip", "-netns", switch, "-6", *rule, str(socket.IPPROTO_ICMPV6))


def route(address: str, hops: list[str], settings: Settings) -> str:
    if hops[0] not in settings.switch_names:
        return f"route add {address} dev {hops[0]}"
    next_hops = [
        f"via {ipv6_of(hop, 'fe80')} dev {hop}" if ":" in address
        else f"via {ipv4_of(hop)} dev {hop} onlink" for hop in hops
    ]
    return f"route add {address} nexthop " + " nexthop ".join(next_hops)


def configure(switch: str, wiring: Wiring) -> None:
    """Sets up a switch. As with BGP unnumbered, it sends ICMP from its loopback address."""
    settings = wiring.settings
    ports = [port for port in wiring.ports if port.switch == switch and port.up]
    lines = ["link set lo up", f"address add {ipv4_of(switch)}/32 dev lo"]
    lines += [f"link set dev {port.name} up" for port in ports]
    lines += [f"ntable change name arp_cache dev {port.name} proxy_delay 0" for port in ports]
    if HAS_IPV6:
        lines += [f"address add {ipv6_of(switch, 'fd00:198:18')}/128 dev lo"]
        for port in ports:
            lines += [f"address add {ipv6_of(switch, 'fe80')}/64 dev {port.name} nodad",
                      f"ntable change name ndisc_cache dev {port.name} proxy_delay 0"]
    for cable in settings.cables:
        hops = wiring.next_hops(switch, cable)
        for address in cable.addresses if hops else []:
            if ":" not in address or HAS_IPV6:
                lines.append(route(address, hops, settings))
            if ":" in address and HAS_IPV6:
                lines += [f"neighbour add proxy {address} dev {port.name}" for port in ports
                          if port.name not in [*hops, *settings.switch_names]]
    batch("ip", lines, switch)
    if switch in wiring.silent_switches:
        silence(switch)


def remove_switches() -> None:
    switches = [path.name for tier in ("leaf*", "spine*") for path in NAMESPACES.glob(tier)]
    if switches:
        batch("ip", [f"link delete group {CABLE_GROUP}"]
              + [f"netns delete {switch}" for switch in switches])


def rebuild(settings: Settings) -> None:
    """Creates the fabric anew. Queued packets are lost, and the counters reset."""
    remove_switches()
    wiring = Wiring(settings)
    for switch in settings.switch_names:
        add_switch(switch)
    create_links(wiring)
    shape_links(wiring)
    batch("ip", [f"link set dev {cable.uplink} master {cable.nic_bridge} up"
                 for cable in settings.cables])
    for switch in settings.switch_names:
        configure(switch, wiring)
    # The kernel may take a second to notice a new carrier. A query makes it check now.
    batch("ip", [f"link show dev {cable.uplink}" for cable in settings.cables])
    for switch in settings.switch_names:
        batch("ip", [f"link show dev {port.name}" for port in wiring.ports
                     if port.switch == switch], switch)
    settings.save()
    restart(settings, [str(Path(sys.argv[0]).resolve()), "serve-counters"])
