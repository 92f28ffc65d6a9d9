"""Parses the faults that --fault injects."""

import re
from dataclasses import dataclass

from .system import LabError

FORMS = (
    "loss:HOST:1%, slow-link:HOST:50%, remark:HOST, mtu:HOST:1500 or pause-storm:HOST[:98%];"
    " with leaves, loss:LINK:1%[:up|:down], slow-link:LINK:50%[:up|:down], down:PLACE,"
    " silent:SWITCH or swap:HOST, where LINK is HOST, HOST/eth1 or leaf1/spine2"
)
# The kinds of fault that only a routed fabric has.
ROUTED_KINDS = ("down", "silent", "swap")
# The kinds that degrade a link. Both fabrics have them.
LINK_KINDS = ("loss", "slow-link")
# Up is from a host to its leaf, and from a leaf to a spine.
UP, DOWN = "up", "down"

SHARE = r"(?:\d+\.?\d*|\.\d+)%"
VALUE_PATTERNS = {
    "loss": SHARE, "slow-link": SHARE, "remark": "", "mtu": r"\d+", "pause-storm": f"(?:{SHARE})?",
    "down": "", "silent": "", "swap": "",
}
# A storm pauses for slightly less than all the time, so that connections can still open.
DEFAULT_STORM_SHARE = 0.98


@dataclass(frozen=True)
class Fault:
    text: str  # As the user wrote it.
    kind: str
    place: str  # HOST, HOST/INTERFACE, SWITCH or LEAF/SPINE.
    value: float  # A share from 0 to 1, or an MTU in bytes.
    direction: str | None = None  # UP or DOWN, or None for both.

    def error(self, problem: str) -> LabError:
        return LabError(f"--fault {self.text}: {problem}")


def parse_fault(text: str) -> Fault:
    kind, place, value, direction = [*text.split(":", 3), "", "", ""][:4]
    if kind not in VALUE_PATTERNS or not place or not re.fullmatch(VALUE_PATTERNS[kind], value):
        raise LabError(f"--fault {text}: write {FORMS}")
    if text.count(":") > 2 and (kind not in LINK_KINDS or direction not in (UP, DOWN)):
        raise LabError(f"--fault {text}: only loss and slow-link take a direction, which is"
                       f" :{UP} (towards the spines) or :{DOWN} (towards the hosts)")
    if kind == "mtu":
        if not 576 <= int(value) <= 9216:
            raise LabError(f"--fault {text}: give an MTU from 576 to 9216")
        return Fault(text, kind, place, int(value))
    share = float(value[:-1]) / 100 if value else DEFAULT_STORM_SHARE
    if not 0 < share <= 1:
        raise LabError(f"--fault {text}: give a share above 0% and up to 100%")
    return Fault(text, kind, place, share, direction or None)
