"""Parses the faults that --fault injects."""

import re
from dataclasses import dataclass

from .system import LabError

FORMS = (
    "loss:HOST:1%, slow-link:HOST:50%, remark:HOST, mtu:HOST:1500 or pause-storm:HOST[:98%];"
    " with leaves, down:PLACE or swap:HOST"
)
# The kinds of fault that only a routed fabric has.
ROUTED_KINDS = ("down", "swap")

SHARE = r"(?:\d+\.?\d*|\.\d+)%"
VALUE_PATTERNS = {
    "loss": SHARE, "slow-link": SHARE, "remark": "", "mtu": r"\d+", "pause-storm": f"(?:{SHARE})?",
    "down": "", "swap": "",
}
# A storm pauses for slightly less than all the time, so that connections can still open.
DEFAULT_STORM_SHARE = 0.98


@dataclass(frozen=True)
class Fault:
    kind: str
    place: str  # HOST, HOST/INTERFACE, SWITCH or LEAF/SPINE.
    value: float  # A share from 0 to 1, or an MTU in bytes.


def parse_fault(text: str) -> Fault:
    kind, place, value = [*text.split(":", 2), "", ""][:3]
    if kind not in VALUE_PATTERNS or not place or not re.fullmatch(VALUE_PATTERNS[kind], value):
        raise LabError(f"--fault {text}: write {FORMS}")
    if kind == "mtu":
        if not 576 <= int(value) <= 9216:
            raise LabError(f"--fault {text}: give an MTU from 576 to 9216")
        return Fault(kind, place, int(value))
    share = float(value[:-1]) / 100 if value else DEFAULT_STORM_SHARE
    if not 0 < share <= 1:
        raise LabError(f"--fault {text}: give a share above 0% and up to 100%")
    return Fault(kind, place, share)
