"""What two counts of sessions can carry."""

from dataclasses import dataclass
from math import hypot, sqrt
from statistics import NormalDist
from typing import Literal

Verdict = Literal["working", "ignored", "too early to tell"]
CONFIDENCE = 0.95
_Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
_REPEATS_TO_BE_IGNORED = 2
_SHARE_TO_BE_IGNORED = 0.05


@dataclass(frozen=True)
class Rate:
    """Of `sessions`, the mistake came back in `repeats`. `low` and `high` bound the share (Wilson's interval)."""

    repeats: int
    sessions: int
    low: float
    high: float

    @classmethod
    def of(cls, repeats: int, sessions: int) -> "Rate":
        centre, scale = repeats + _Z**2 / 2, sessions + _Z**2
        margin = _Z * sqrt(repeats * (sessions - repeats) / max(sessions, 1) + _Z**2 / 4)
        return cls(repeats, sessions, max((centre - margin) / scale, 0.0), min((centre + margin) / scale, 1.0))

    @property
    def share(self) -> float:
        return self.repeats / max(self.sessions, 1)


def change(before: Rate, after: Rate) -> tuple[float, float] | None:
    """Newcombe's interval for the change in share, which holds for small counts. None without both sides."""
    if not (before.sessions and after.sessions):
        return None
    difference = after.share - before.share
    return (
        difference - hypot(after.share - after.low, before.high - before.share),
        difference + hypot(after.high - after.share, before.share - before.low),
    )


def verdict(before: Rate, after: Rate) -> Verdict:
    if (interval := change(before, after)) and interval[1] < 0:
        return "working"
    if after.repeats >= _REPEATS_TO_BE_IGNORED and after.share >= max(before.share / 2, _SHARE_TO_BE_IGNORED):
        return "ignored"
    return "too early to tell"
