"""Words a period's patterns as findings and ranks them, with no model."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from harvest_assets.digest.days import Day
from harvest_assets.digest.kinds import KINDS, Kind
from harvest_assets.digest.model import LEVELS, Destination, DigestFinding, Evidence, Level, Period, Section
from harvest_assets.digest.queries import DAYS_LOOKED_BACK, Occurrence, find_occurrences, query
from harvest_assets.extract.failure_text import Failure, lesson_text, usual_remedy
from harvest_assets.extract.failures import lesson_score
from harvest_assets.sources.drift import UNKNOWN_SHARE_LIMIT, unknown_shares
from harvest_assets.store.ids import stable_id
from harvest_assets.store.lake_views import Database
from harvest_assets.store.lineage import fetch
from harvest_assets.store.phrases import counted, shortened
from harvest_assets.store.redaction import without_home_names

# Groups occurrences into patterns, and says which of them are findings and which are news.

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
    """The patterns that occur from `start` on."""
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


_EVIDENCE_KEPT = 3
_LEADERS_OF_A_DAY = 5
_LEADERS_OF_A_PERIOD = 10
_FREQUENT = 10
_TITLE_CHARS = 90
_CHARS_PER_TOKEN = 4
_WORTH = {"low": 0.15, "medium": 0.35, "high": 0.6}  # On the scale of a failure's score, for what is no failure.
_WORTH_LEADING = 0.3
_FAILED = "SELECT turn_id FROM window_calls WHERE failed AND ts >= getvariable('start')"
_LAST_BEFORE = "SELECT max(ts) FROM window_turns WHERE ts < getvariable('start')"
_SESSIONS = "SELECT project, count(*) FROM sessions SEMI JOIN window_turns USING (session_id) GROUP BY project"


def mine(db: Database, period: Period) -> tuple[list[DigestFinding], int]:
    """The findings of the open window, the weightiest first, and how many failed calls are part of none."""
    found = patterns_of(find_occurrences(db), period.start, _previous_start(db, period))
    patterns = [pattern for pattern in (*found, *_drift(db, period)) if pattern.is_finding(period)]
    counted_turns = {each.evidence.turn_id for pattern in patterns for each in pattern.now}
    ordinary = {row["turn_id"] for row in fetch(db, _FAILED)} - counted_turns
    sessions = dict(db.execute(_SESSIONS).fetchall())
    weighed = [(_finding(pattern), _worth(pattern, sessions)) for pattern in patterns]
    weighed.sort(key=lambda pair: _weight(*pair), reverse=True)
    return _with_leaders(weighed, _LEADERS_OF_A_DAY if period.is_one_day else _LEADERS_OF_A_PERIOD), len(ordinary)


def _previous_start(db: Database, period: Period) -> datetime:
    """The start of the last day that had turns, so that Monday is compared with Friday.

    A longer period is compared with none.
    """
    [(last,)] = db.execute(_LAST_BEFORE).fetchall()
    zone = period.first.zone
    return Day(last.astimezone(zone).date(), zone).start if last and period.is_one_day else period.start


def _drift(db: Database, period: Period) -> Iterator[Pattern]:
    if not (rows := fetch(db, query("unknown_records"))):
        return
    shares = unknown_shares(db, [row["session_id"] for row in fetch(db, "FROM day_sessions")])
    for row in rows:
        if shares[agent := row["agent"]] > UNKNOWN_SHARE_LIMIT:
            records = (Evidence(**record) for record in row["records"])
            found = [Occurrence("format-drift", agent, period.start, agent, None, each) for each in records]
            yield Pattern("format-drift", agent, found)


def _finding(pattern: Pattern) -> DigestFinding:
    kind, total = KINDS[pattern.kind], sum(each.amount for each in pattern.now)
    amounts = {"minutes": counted(round(total / 60), "minute"), "tokens": f"{round(total / _CHARS_PER_TOKEN, -3):,.0f}"}
    fix, lesson = _fix(pattern), _lesson(kind, pattern)
    destination: Destination = "knowledge" if fix and kind.destination == "code-investigation" else kind.destination
    if destination == "knowledge" and not lesson and kind.severity == "low":
        destination = "no-action"
    shown = _shown(pattern.now)
    return DigestFinding(
        slug=_slug(pattern),
        title=_title(kind, pattern, shown[0]),
        category=kind.category,
        severity=_severity(kind, pattern, destination),
        confidence="low" if kind.from_absence else LEVELS[min(len(pattern.now + pattern.earlier), 3) - 1],
        occurrences=len(pattern.now),
        sessions=len(sessions_of(pattern.now)),
        agents=sorted({each.agent for each in pattern.now}),
        projects=sorted({each.project for each in pattern.now if each.project}),
        pattern=_described(pattern),
        impact=kind.impact.format(**amounts),
        destination=destination,
        next_step=_next_step(kind, pattern, fix, lesson),
        needs_approval=kind.needs_approval and not fix,
        evidence=[each.evidence for each in shown],
        section=_section(destination) if pattern.is_news else "No-action observations",
        session_ids=pattern.session_ids,
        fix=fix,
        lesson=lesson,
        is_news=pattern.is_news,
    )


def _fix(pattern: Pattern) -> str | None:
    remedy = usual_remedy(pattern.failures)
    return (remedy.example.fix or remedy.sentence) if remedy else None


def _lesson(kind: Kind, pattern: Pattern) -> str | None:
    """The lesson for a pattern, or None where there is nothing concrete to tell an agent."""
    if pattern.failures:
        return (
            None
            if pattern.kind in ("slip", "silent-failure")
            else lesson_text(pattern.kind, pattern.subject, pattern.failures)
        )
    if pattern.kind == "rejection" and " " in pattern.subject:  # A command, where a tool's name would say nothing.
        return f"Wait to be asked before running `{pattern.subject}`: the user keeps refusing it."
    stated = next((each.rule for each in reversed(pattern.now) if each.rule), None)
    return stated or (kind.lesson and kind.lesson.format(pattern.subject))


def _next_step(kind: Kind, pattern: Pattern, fix: str | None, lesson: str | None) -> str:
    if fix:
        return fix if fix.startswith("What worked") else f"What worked: {fix}"
    if lesson and any(each.rule == lesson for each in pattern.now):
        return f"One of those times, you stated a rule. Teach it: {lesson}"
    if lesson and not kind.next_step:
        return f"Tell the agent: {lesson}"
    return kind.next_step.format(pattern.subject) or "Read what you said next. If it is a rule: `harvest add TEXT`."


def _shown(occurrences: Sequence[Occurrence]) -> list[Occurrence]:
    """One from each session first, and among them those that show what worked."""
    telling = sorted(occurrences, key=lambda each: not (each.rule or (each.failure and each.failure.worked_next)))
    firsts = {each.evidence.session_id: each for each in reversed(telling)}
    return sorted(telling, key=lambda each: firsts[each.evidence.session_id] is not each)[:_EVIDENCE_KEPT]


def _title(kind: Kind, pattern: Pattern, example: Occurrence) -> str:
    quote = shortened(example.evidence.quote.replace("`", "'"), _TITLE_CHARS)
    action = example.failure.action.replace("`", "'") if example.failure else ""
    title = kind.title.format(shortened(pattern.subject, _TITLE_CHARS) or action, quote=quote, action=action)
    return title.replace("The module", "Files under") if pattern.subject.endswith("/") else title


def _slug(pattern: Pattern) -> str:
    """Readable, and with a hash where the words alone might be another subject's too."""
    subject = f"{pattern.subject} {_folder_name(pattern.told_apart_by)}".strip()
    words = "-".join(re.findall("[a-z0-9]+", without_home_names(subject).lower())[:3])[:30].rstrip("-")
    exact = words.replace("-", " ") == pattern.subject
    return "-".join(
        filter(
            None, [pattern.kind, words, "" if exact else stable_id(pattern.subject + pattern.told_apart_by, length=4)]
        )
    )


def _severity(kind: Kind, pattern: Pattern, destination: Destination) -> Level:
    worse = len(sessions_of(pattern.now)) >= WIDESPREAD_SESSIONS or len(pattern.now) >= _FREQUENT
    return LEVELS[min(LEVELS.index(kind.severity) + (worse and destination != "no-action"), 2)]


def _described(pattern: Pattern) -> str:
    agents, projects = {each.agent for each in pattern.now}, {each.project for each in pattern.now if each.project}
    where = ", ".join([*sorted(agents), *sorted(map(_folder_name, projects))])
    repeated = f"{len(pattern.now):,} times in {counted(len(sessions_of(pattern.now)), 'session')}"
    before = f", and {len(pattern.earlier):,} more in the {DAYS_LOOKED_BACK} days before"
    return f"{repeated if pattern.now[1:] else 'Once'} ({where}){before if pattern.earlier else ''}."


def _folder_name(project: str) -> str:
    return re.split(r"[/\\]", project)[-1]


def _section(destination: Destination) -> Section:
    match destination:
        case "knowledge" | "skill":
            return "Quick wins"
        case "issue-draft" | "code-investigation":
            return "Issue candidates"
        case "observability-improvement":
            return "Observability gaps"
        case "no-action":
            return "No-action observations"


def _worth(pattern: Pattern, sessions: dict[str | None, int]) -> float:
    if not pattern.failures:
        return _WORTH[KINDS[pattern.kind].severity]
    share = len(pattern.session_ids) / sum(sessions[project] for project in {each.project for each in pattern.now})
    return lesson_score((pattern.kind, pattern.subject), pattern.failures, share)


def _weight(finding: DigestFinding, worth: float) -> tuple[float, ...]:
    return LEVELS.index(finding.confidence), worth * finding.sessions**0.5, finding.occurrences


def _with_leaders(weighed: list[tuple[DigestFinding, float]], most: int) -> list[DigestFinding]:
    leaders = [
        finding.slug
        for finding, worth in weighed
        if finding.section in ("Quick wins", "Issue candidates")
        and finding.confidence == "high"
        and finding.severity != "low"
        and worth >= _WORTH_LEADING
    ][:most]
    return [replace(each, section="High-signal findings") if each.slug in leaders else each for each, _ in weighed]
