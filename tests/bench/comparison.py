"""Interleaved runs, and how they are judged."""

import math
from dataclasses import dataclass
from statistics import median
from typing import Callable, Mapping

REPEATS = 5

Run = Callable[[], float]


@dataclass(frozen=True)
class Runs:
    ours: list[float]
    peers: dict[str, list[float]]  # Keyed by the peer and its flags. It may be empty.


def interleave(ours: Run, peers: Mapping[str, Run], repeats: int = REPEATS) -> Runs:
    """Every other round goes backwards, so that drift favours neither side."""
    runs = Runs([], {name: [] for name in peers})
    order = [(ours, runs.ours)] + [(peers[name], runs.peers[name]) for name in peers]
    for _ in range(repeats):
        for run, figures in order:
            figures.append(run())
        order.reverse()
    return runs


@dataclass(frozen=True)
class Goal:
    """A goal for the ratio to the peer, or for our own figure where there is no peer."""

    text: str = "-"
    target: float | None = None
    least: float = -math.inf
    most: float = math.inf

    @staticmethod
    def at_least(least: float) -> "Goal":
        return Goal(f"≥ {least}", least, least=least)

    @staticmethod
    def at_most(most: float) -> "Goal":
        return Goal(f"≤ {most}", most, most=most)

    @staticmethod
    def within(share: float) -> "Goal":
        return Goal(f"1 ± {share}", 1, 1 - share, 1 + share)

    def is_met_by(self, value: float) -> bool | None:
        return None if self.target is None else self.least <= value <= self.most


@dataclass(frozen=True)
class Result:
    name: str
    ours: float
    peer: float | None
    ratio: float | None
    target: float | None
    met: bool | None
    spread: tuple[float, float] | None  # The minimum and maximum of the rounds' ratios.
    unit: str
    goal: str
    beside: str


@dataclass(frozen=True)
class Row:
    name: str
    unit: str
    goal: Goal
    run: Callable[[], Runs]

    def measure(self) -> Result:
        runs = self.run()
        ours = median(runs.ours)
        beside, peer, ratio, spread = "-", None, None, None
        if runs.peers:
            beside = max(runs.peers, key=lambda name: median(runs.peers[name]))
            peer = median(runs.peers[beside])
            ratio = ours / peer
            ratios = [own / other for own, other in zip(runs.ours, runs.peers[beside])]
            spread = (min(ratios), max(ratios)) if len(ratios) > 1 else None
        met = self.goal.is_met_by(ours if ratio is None else ratio)
        return Result(self.name, ours, peer, ratio, self.goal.target, met, spread, self.unit,
                      self.goal.text, beside)
