"""Groups occurrences into patterns, and says which of them are findings and which are news."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

from harvest_assets.digest.days import Period
from harvest_assets.digest.kinds import KINDS
from harvest_assets.digest.occurrences import Occurrence
from harvest_assets.extract.failure_text import Failure

WIDESPREAD_SESSIONS = 3
_EVERYDAY = ("slow-call", "rejection", "import-error")  # Once in each of a few sessions is no pattern.
# Their cause and their cure differ from project to project, though their signature does not.
_PER_PROJECT = frozenset(
    {"unformatted", "commit-hook", "wrong-folder", "missing-script", "edit-mismatch", "lint-rule", "blocked"}
)


@dataclass
class Pattern:
    kind: str
    subject: str
    now: list[Occurrence] = field(default_factory=list)  # In the period.
    earlier: list[Occurrence] = field(default_factory=list)  # In the days looked back on.
    previous: list[Occurrence] = field(default_factory=list)  # Of those, on the last day that had turns.
    told_apart_by: str = ""  # Its project, when another project has the same pattern.

    @property
    def session_ids(self) -> list[str]:
        return sorted(sessions_of(self.earlier + self.now))

    @property
    def failures(self) -> list[Failure]:
        return [each.failure for each in self.earlier + self.now if each.failure]

    def is_finding(self, period: Period) -> bool:
        counts = self._counts(len(self.now), len(self.session_ids))
        if period.is_one_day:
            return counts or any(each.enough_alone for each in self.now)
        # Over weeks, every small thing happens in some session.
        matters = len(self.session_ids) > 1 or KINDS[self.kind].severity != "low"
        return (counts and matters) or any(failure.verified for failure in self.failures)

    @property
    def is_news(self) -> bool:
        grew = len(self.now) > len(self.previous) or len(sessions_of(self.now)) > len(sessions_of(self.previous))
        return grew or not self._counts(len(self.previous), len(sessions_of(self.earlier)))

    def _counts(self, occurrences: int, sessions: int) -> bool:
        # Without a subject, sessions share no more than the kind.
        recurs = bool(self.subject) and self.kind not in _EVERYDAY and sessions >= WIDESPREAD_SESSIONS
        return recurs or occurrences >= KINDS[self.kind].minimum


def sessions_of(occurrences: Iterable[Occurrence]) -> set[str]:
    return {each.evidence.session_id for each in occurrences}


def patterns_of(occurrences: Iterable[Occurrence], start: datetime, previous_start: datetime) -> Iterator[Pattern]:
    """Those that occur from `start` on."""
    groups = defaultdict(list)
    for each in occurrences:
        groups[each.kind, each.subject, (each.project or "") if each.kind in _PER_PROJECT else ""].append(each)
    current = sorted(key for key, group in groups.items() if group[-1].ts >= start)
    shared = Counter(key[:2] for key in current)
    for kind, subject, project in current:
        group = groups[kind, subject, project]
        yield Pattern(
            kind,
            subject,
            [each for each in group if each.ts >= start],
            [each for each in group if each.ts < start],
            [each for each in group if previous_start <= each.ts < start],
            project if shared[kind, subject] > 1 else "",
        )
