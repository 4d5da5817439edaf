"""Mines a day's turns and tool calls for findings, with no model."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from harvest_assets.deliver.digest.days import Day
from harvest_assets.deliver.digest.kinds import KINDS, Kind
from harvest_assets.deliver.digest.model import LEVELS, Evidence, Finding, Level, Section
from harvest_assets.deliver.digest.queries import query
from harvest_assets.sources.drift import UNKNOWN_SHARE_LIMIT, unknown_shares
from harvest_assets.store.ids import stable_id
from harvest_assets.store.lake_views import Database
from harvest_assets.store.lineage import Row, fetch
from harvest_assets.store.phrases import counted, shortened
from harvest_assets.store.redaction import without_home_names

DAYS_LOOKED_BACK = 6
_EVIDENCE_KEPT = 3
_HIGH_SIGNAL_KEPT = 5
_WIDESPREAD_SESSIONS = 3
_FREQUENT = 10
_QUOTE_CHARS = 200
_TITLE_CHARS = 90
_CHARS_PER_TOKEN = 4
_FAILED_TODAY = "SELECT turn_id FROM window_calls WHERE failed AND ts >= getvariable('start')"


@dataclass(frozen=True)
class _Pattern:
    """A row of `patterns.sql`. "Previous" is the last day with turns, and "earlier" all the days looked back on."""

    kind: str
    subject: str
    occurrences: int
    sessions: int
    agents: list[str]
    projects: list[str]
    evidence: list[Row]
    session_ids: list[str]
    previous_occurrences: int = 0
    previous_sessions: int = 0
    earlier_occurrences: int = 0
    earlier_sessions: int = 0
    amount: float = 0
    enough_alone: bool = False
    fix: str | None = None
    turn_ids: list[str] = field(default_factory=list)

    @property
    def is_finding(self) -> bool:
        return self.enough_alone or self._counts(self.occurrences, len(self.session_ids))

    @property
    def is_news(self) -> bool:
        grew = self.occurrences > self.previous_occurrences or self.sessions > self.previous_sessions
        return grew or not self._counts(self.previous_occurrences, self.earlier_sessions)

    def _counts(self, occurrences: int, sessions: int) -> bool:
        # Without a subject, sessions share no more than the kind. Slowness and refusals are told within a day.
        recurs = bool(self.subject) and self.kind not in ("slow-call", "rejection") and sessions >= _WIDESPREAD_SESSIONS
        return recurs or occurrences >= KINDS[self.kind].minimum


def mine(db: Database, day: Day) -> tuple[list[Finding], int]:
    """The findings, the weightiest first, and how many failed calls are part of none.

    It leaves the variables `start` and `end`, and the tables of `window.sql`, on the connection.
    """
    earlier_days = [day.plus(-back).bounds["start"] for back in range(DAYS_LOOKED_BACK, 0, -1)]
    for name, moment in {"since": earlier_days[0], **day.bounds}.items():
        db.execute(f'SET VARIABLE "{name}" = ?', [moment])
    for script in ("window", "causes", "failures", "occurrences"):
        db.execute(query(script))
    rows = fetch(db, query("patterns"), {"earlier_days": earlier_days, "evidence": _EVIDENCE_KEPT})
    patterns = [pattern for row in rows if (pattern := _Pattern(**row)).is_finding] + list(_drift(db))
    failed = {row["turn_id"] for row in fetch(db, _FAILED_TODAY)}
    ordinary = failed.difference(*(pattern.turn_ids for pattern in patterns))
    return _with_leaders(sorted(map(_finding, patterns), key=_weight, reverse=True)), len(ordinary)


def _drift(db: Database) -> Iterator[_Pattern]:
    rows = fetch(db, query("unknown_records"), {"evidence": _EVIDENCE_KEPT})
    if rows:
        shares = unknown_shares(db, [row["session_id"] for row in fetch(db, "FROM day_sessions")])
        yield from (_Pattern("format-drift", **row) for row in rows if shares[row["subject"]] > UNKNOWN_SHARE_LIMIT)


def _finding(pattern: _Pattern) -> Finding:
    kind, subject = KINDS[pattern.kind], pattern.subject
    amounts = {
        "minutes": counted(round(pattern.amount / 60), "minute"),
        "tokens": f"{round(pattern.amount / _CHARS_PER_TOKEN, -3):,.0f}",
    }
    return Finding(
        slug=_slug(pattern),
        title=_title(kind, pattern),
        category=kind.category,
        severity=_severity(kind, pattern),
        confidence=_confidence(kind, pattern),
        occurrences=pattern.occurrences,
        sessions=pattern.sessions,
        agents=pattern.agents,
        projects=pattern.projects,
        pattern=_described(pattern),
        impact=kind.impact.format(**amounts),
        destination=kind.destination,
        next_step=f"Teach what worked: {pattern.fix}" if pattern.fix else kind.next_step.format(subject),
        needs_approval=kind.needs_approval and not pattern.fix,
        evidence=[replace(Evidence(**row), quote=shortened(row["quote"], _QUOTE_CHARS)) for row in pattern.evidence],
        section=_section(kind) if pattern.is_news else "No-action observations",
        session_ids=pattern.session_ids,
        fix=pattern.fix,
        lesson=pattern.fix or (kind.lesson and kind.lesson.format(subject)),
        is_news=pattern.is_news,
    )


def _title(kind: Kind, pattern: _Pattern) -> str:
    quote = shortened(pattern.evidence[0]["quote"].replace("`", "'"), _TITLE_CHARS)
    program = pattern.subject.partition(": ")[0]
    return kind.title.format(shortened(pattern.subject, _TITLE_CHARS), quote=quote, program=program)


def _slug(pattern: _Pattern) -> str:
    """Readable, and with a hash where the words alone might be another subject's too."""
    words = "-".join(re.findall("[a-z0-9]+", without_home_names(pattern.subject).lower())[:3])[:30].rstrip("-")
    exact = words.replace("-", " ") == pattern.subject
    return "-".join(filter(None, [pattern.kind, words, "" if exact else stable_id(pattern.subject, length=4)]))


def _confidence(kind: Kind, pattern: _Pattern) -> Level:
    return "low" if kind.from_absence else LEVELS[min(pattern.occurrences + pattern.earlier_occurrences, 3) - 1]


def _severity(kind: Kind, pattern: _Pattern) -> Level:
    worse = pattern.sessions >= _WIDESPREAD_SESSIONS or pattern.occurrences >= _FREQUENT
    return LEVELS[min(LEVELS.index(kind.severity) + (worse and kind.destination != "no-action"), 2)]


def _described(pattern: _Pattern) -> str:
    where = ", ".join([*pattern.agents, *(re.split(r"[/\\]", project)[-1] for project in pattern.projects)])
    repeated = f"{pattern.occurrences:,} times in {counted(pattern.sessions, 'session')}"
    today = f"{repeated if pattern.occurrences > 1 else 'Once'} ({where})"
    before = f", and {pattern.earlier_occurrences:,} more in the {DAYS_LOOKED_BACK} days before"
    return f"{today}{before if pattern.earlier_occurrences else ''}."


def _section(kind: Kind) -> Section:
    match kind.destination:
        case "knowledge" | "skill":
            return "Quick wins"
        case "issue-draft" | "code-investigation":
            return "Issue candidates"
        case "observability-improvement":
            return "Observability gaps"
        case "no-action":
            return "No-action observations"


def _weight(finding: Finding) -> tuple[int, ...]:
    return LEVELS.index(finding.confidence), LEVELS.index(finding.severity), finding.sessions, finding.occurrences


def _with_leaders(findings: list[Finding]) -> list[Finding]:
    leaders = [
        finding.slug
        for finding in findings
        if finding.section in ("Quick wins", "Issue candidates")
        and finding.confidence == "high"
        and finding.severity != "low"
    ][:_HIGH_SIGNAL_KEPT]
    return [replace(each, section="High-signal findings") if each.slug in leaders else each for each in findings]
