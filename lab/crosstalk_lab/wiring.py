"""Computes a leaf-spine fabric's ports, links and routes, with the faults applied."""

from dataclasses import dataclass, replace
from functools import cached_property

from .faults import DOWN, UP, parse_fault
from .settings import Cable, Settings


@dataclass(frozen=True)
class Port:
    switch: str
    name: str
    peer: str
    rate: int | None  # The nominal speed, which a slow-link fault does not change.
    up: bool


@dataclass(frozen=True)
class End:
    namespace: str  # A switch, or "" for the lab's own namespace, which has the hosts' ends.
    device: str


@dataclass(frozen=True)
class Channel:
    """One direction of a link, as it really behaves."""

    sender: End
    receiver: End
    rate: int | None
    loss: float


class Wiring:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._faults = list(map(parse_fault, settings.faults))
        self._down = self._places_of("down")
        self._swapped = self._places_of("swap")
        self.silent_switches = self._places_of("silent")

    def _places_of(self, kind: str) -> set[str]:
        return {fault.place for fault in self._faults if fault.kind == kind}

    def leaf_of(self, cable: Cable) -> str:
        rail = cable.rail
        if cable.host.name in self._swapped and rail < 2:
            rail = 1 - rail
        per_rail = self.settings.leaves // self.settings.rails
        group = (cable.host.number - 1) * per_rail // self.settings.host_count
        return self.settings.leaf_names[rail * per_rail + group]

    def host_port(self, cable: Cable) -> Port:
        leaf = self.leaf_of(cable)
        peer = cable.full_name if self.settings.rails > 1 else cable.host.name
        up = self._down.isdisjoint([leaf, *cable.names])
        return Port(leaf, cable.port, peer, self.settings.link_rate, up)

    def uplink(self, leaf: str, spine: str) -> Port:
        """Returns the leaf's end of the link. A port between switches is named after its peer."""
        up = self._down.isdisjoint([leaf, spine, f"{leaf}/{spine}"])
        return Port(leaf, spine, spine, self.settings.spine_link_rate, up)

    @property
    def uplinks(self) -> list[Port]:
        return [self.uplink(leaf, spine) for leaf in self.settings.leaf_names
                for spine in self.settings.spines_of(leaf)]

    @cached_property
    def ports(self) -> list[Port]:
        downlinks = [
            replace(port, switch=port.peer, name=port.switch, peer=port.switch)
            for port in self.uplinks
        ]
        return [*map(self.host_port, self.settings.cables), *self.uplinks, *downlinks]

    @property
    def channels(self) -> list[Channel]:
        channels = []
        for cable in self.settings.cables:
            port = self.host_port(cable)
            channels += self._channels_of(cable.names, End("", cable.uplink),
                                          End(port.switch, port.name), port.rate)
        for port in self.uplinks:
            channels += self._channels_of((f"{port.switch}/{port.peer}",),
                                          End(port.switch, port.name),
                                          End(port.peer, port.switch), port.rate)
        return channels

    def _channels_of(
        self, names: tuple[str, ...], lower: End, upper: End, rate: int | None
    ) -> list[Channel]:
        """Returns both directions of a link. Of several faults of one kind, the last applies."""
        channels = []
        for direction, sender, receiver in ((UP, lower, upper), (DOWN, upper, lower)):
            shares = {fault.kind: fault.value for fault in self._faults
                      if fault.place in names and fault.direction in (None, direction)}
            real_rate = round(rate * shares.get("slow-link", 1)) if rate else None
            channels.append(Channel(sender, receiver, real_rate, shares.get("loss", 0)))
        return channels

    def next_hops(self, switch: str, cable: Cable) -> list[str]:
        """Returns the switch's ports that lead to `cable`, as a routing protocol would."""
        last = self.host_port(cable)
        if not last.up:
            return []
        if switch == last.switch:
            return [last.name]
        live_spines = [
            spine for spine in self.settings.spines_of(last.switch)
            if self.uplink(last.switch, spine).up
        ]
        if switch in self.settings.spine_names:
            return [last.switch] if switch in live_spines else []
        return [
            spine for spine in self.settings.spines_of(switch)
            if spine in live_spines and self.uplink(switch, spine).up
        ]
