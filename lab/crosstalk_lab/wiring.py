"""Computes a leaf-spine fabric's ports, links and routes, with the faults applied."""

from dataclasses import dataclass, replace

from .faults import parse_fault
from .settings import Cable, Settings


@dataclass(frozen=True)
class Port:
    switch: str
    name: str
    peer: str
    rate: int | None
    up: bool


class Wiring:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        faults = list(map(parse_fault, settings.faults))
        self._down = {fault.place for fault in faults if fault.kind == "down"}
        self._swapped = {fault.place for fault in faults if fault.kind == "swap"}

    def leaf_of(self, cable: Cable) -> str:
        rail = cable.rail
        if cable.host.name in self._swapped and rail < 2:
            rail = 1 - rail
        per_rail = self.settings.leaves // self.settings.rails
        group = (cable.host.number - 1) * per_rail // self.settings.host_count
        return self.settings.leaf_names[rail * per_rail + group]

    def spines_of(self, leaf: str) -> list[str]:
        settings = self.settings
        rail = settings.leaf_names.index(leaf) * settings.rails // settings.leaves
        first = rail * settings.spines if settings.rail_only else 0
        return settings.spine_names[first:first + settings.spines]

    def host_port(self, cable: Cable) -> Port:
        leaf = self.leaf_of(cable)
        peer = cable.full_name if self.settings.rails > 1 else cable.host.name
        up = self._down.isdisjoint([leaf, *cable.names])
        return Port(leaf, cable.port, peer, self.settings.link_rate, up)

    def uplink(self, leaf: str, spine: str) -> Port:
        """Returns the leaf's end of the link. A port between switches is named after its peer."""
        up = self._down.isdisjoint([leaf, spine, f"{leaf}/{spine}"])
        return Port(leaf, spine, spine, self.settings.uplink_rate or self.settings.link_rate, up)

    @property
    def uplinks(self) -> list[Port]:
        leaves = self.settings.leaf_names
        return [self.uplink(leaf, spine) for leaf in leaves for spine in self.spines_of(leaf)]

    @property
    def ports(self) -> list[Port]:
        downlinks = [
            replace(port, switch=port.peer, name=port.switch, peer=port.switch)
            for port in self.uplinks
        ]
        return [*map(self.host_port, self.settings.cables), *self.uplinks, *downlinks]

    def next_hops(self, switch: str, cable: Cable) -> list[str]:
        """Returns the switch's ports that lead to `cable`, as a routing protocol would."""
        last = self.host_port(cable)
        if not last.up:
            return []
        if switch == last.switch:
            return [last.name]
        live_spines = [
            spine for spine in self.spines_of(last.switch) if self.uplink(last.switch, spine).up
        ]
        if switch in self.settings.spine_names:
            return [last.switch] if switch in live_spines else []
        return [
            spine for spine in self.spines_of(switch)
            if spine in live_spines and self.uplink(switch, spine).up
        ]
