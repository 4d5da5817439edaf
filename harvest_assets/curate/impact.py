"""Whether a lesson's mistake came back after the lesson was delivered. It reads the published tables only."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from math import hypot, sqrt
from statistics import NormalDist
from typing import Literal

from harvest_assets.curate.lesson_commands import commands_in, program_names, runs_either, runs_wrong
from harvest_assets.extract.fixes import Commands
from harvest_assets.store.file_paths import FileIndex, mentioned_paths
from harvest_assets.store.lake_views import Database
from harvest_assets.store.lineage import Row, fetch
from harvest_assets.store.phrases import counted

# What two counts of sessions can carry.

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


# The sessions in which a lesson could have been needed, and those in which it was.

_SESSIONS = """
SELECT session_id, agent, project, started_at, ended_at, human_turns > 0 AND NOT headless AS attended
FROM sessions WHERE NOT subagent AND NOT imported ORDER BY started_at, session_id
"""
_SAID = """
SELECT learning_id, session_id, ts FROM candidates
WHERE (origin IN ('human', 'tool') OR group_key IS NOT NULL) AND session_id IS NOT NULL AND NOT reverses
"""
_TAUGHT = (
    "SELECT learning_id, arg_min(session_id, (ts, session_id)) FROM candidates WHERE session_id NOT NULL GROUP BY ALL"
)
_CALLS = """
SELECT session_id, ts, command, failed FROM tool_calls
WHERE contains(command, $first) OR contains(command, $second)
"""
_STOPPED = """
SELECT command, project FROM tool_calls JOIN (SELECT session_id, project FROM sessions) USING (session_id)
WHERE outcome = 'prevented' AND command IS NOT NULL
"""
_DISCUSSED = """
SELECT src_id, list(dst_id) FROM edges JOIN sessions ON session_id = dst_id
WHERE relation = 'discussed_in' AND src_type = 'file' AND NOT subagent AND NOT imported
    AND ($project IS NULL OR project = $project) GROUP BY src_id
"""


@dataclass
class Chance:
    """One session, for one lesson."""

    session_id: str
    agent: str
    project: str | None
    started_at: datetime
    ended_at: datetime
    attended: bool
    repeats: list[datetime]  # The person said it, or the same failure came.


class History:
    """Reads what all lessons share once."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._sessions = {row["session_id"]: row for row in fetch(db, _SESSIONS)}
        self._files_in = cache(self._read_files)
        self._said: dict[str, dict[str, list[datetime]]] = defaultdict(lambda: defaultdict(list))
        for learning_id, session_id, moment in db.execute(_SAID).fetchall():
            self._said[learning_id][session_id].append(moment)
        self._taught_in = dict(db.execute(_TAUGHT).fetchall())
        self._stopped = db.execute(_STOPPED).fetchall()
        self._guarded = {key: Commands(*commands) for key, *commands in db.execute("FROM guards").fetchall()}

    def chances(self, lesson: Row) -> list[Chance]:
        """The sessions in which the lesson could have been needed.

        For a fix, the sessions that ran its command. For any other lesson, those in which a person spoke.
        """
        repeats = self._said.get(lesson["learning_id"], {})
        if lesson["kind"] == "fix" and (commands := commands_in(lesson["text"])):
            failures = self._failures(commands)
            repeats = {key: [*failures.get(key, ()), *repeats.get(key, ())] for key in {*failures, *repeats}}
            sessions = [row for row in self._in_scope(lesson) if row["session_id"] in repeats]
        else:
            sessions = [row for row in self._in_scope(lesson) if row["attended"]]
        return [Chance(**row, repeats=sorted(repeats.get(row["session_id"], ()))) for row in sessions]

    def prevented(self, lesson: Row) -> int:
        """How often a guard stopped its wrong command, in subagents too."""
        commands = self._guarded.get(lesson["learning_id"]) or commands_in(lesson["text"])
        lines = (line for line, project in self._stopped if lesson["project"] in (None, project))
        return sum(runs_wrong(line, commands) for line in lines) if commands else 0

    def backtest(self, lesson: Row) -> int:
        """Sessions in which it was said again, a command that it names ran, or a file that it concerns came up.

        The session that taught it does not count.
        """
        applied = set(self._said.get(lesson["learning_id"], ()))
        if commands := commands_in(lesson["text"]):
            applied |= self._failures(commands).keys()
        if mentions := [*lesson["files"], *mentioned_paths(lesson["text"])]:
            applied |= self._discussing(lesson, mentions)
        applied.discard(self._taught_in.get(lesson["learning_id"], ""))
        sessions = filter(None, map(self._sessions.get, applied))
        return sum(lesson["project"] in (None, row["project"]) for row in sessions)

    def _in_scope(self, lesson: Row) -> list[Row]:
        return [row for row in self._sessions.values() if lesson["project"] in (None, row["project"])]

    def _failures(self, commands: Commands) -> dict[str, list[datetime]]:
        """Every session that ran either command, with the times at which the wrong one failed."""
        sessions: dict[str, list[datetime]] = {}
        if names := program_names(commands):
            calls = self._db.execute(_CALLS, {"first": names[0], "second": names[-1]}).fetchall()
            for session_id, moment, line, failed in calls:
                if (failed or session_id not in sessions) and runs_either(line, commands):
                    sessions.setdefault(session_id, []).extend(
                        [moment] if failed and runs_wrong(line, commands) else []
                    )
        return sessions

    def _discussing(self, lesson: Row, mentions: list[str]) -> set[str]:
        index, sessions = self._files_in(lesson["project"])
        return {key for file in map(index.resolve, mentions) if file for key in sessions[file]}

    def _read_files(self, project: str | None) -> tuple[FileIndex, dict[str, list[str]]]:
        """The files that came up in a project, or anywhere, and the sessions of each."""
        sessions = dict(self._db.execute(_DISCUSSED, {"project": project}).fetchall())
        return FileIndex(sessions), sessions


# Counts, per delivered lesson, the sessions before and after its delivery in which the mistake came back.

# A hook answers a prompt just after it is logged, or just before: that prompt came too early to be spared.
_SAME_PROMPT = timedelta(seconds=30)
_READERS = {"/.claude/": "claude", "/CLAUDE.md": "claude", "/.cursor/": "cursor", "/.codex/": "codex"}

_LESSONS = """
FROM learnings WHERE status = 'promoted' AND ($id IS NULL OR learning_id = $id)
    AND ($project IS NULL OR project IS NULL OR project = $project) ORDER BY learning_id
"""
_DELIVERIES = "FROM deliveries WHERE $id IS NULL OR learning_id = $id ORDER BY delivered_at"


@dataclass(frozen=True)
class Point:
    """A session on a lesson's timeline."""

    session_id: str
    started_at: datetime
    phase: Literal["first", "before", "after", "undelivered"]
    repeated: bool


@dataclass(frozen=True)
class Impact:
    learning_id: str
    project: str | None
    text: str
    kind: str
    verdict: Verdict
    delivered_at: datetime | None
    before: Rate
    after: Rate
    change: tuple[float, float] | None
    timeline: list[Point]
    prevented: int = 0  # Commands that a guard stopped.


def measure_impact(db: Database, project: str | None = None, learning_id: str | None = None) -> list[Impact]:
    """The promoted lessons: ignored ones first, then working, then the other delivered ones."""
    deliveries = defaultdict(list)
    for delivery in fetch(db, _DELIVERIES, {"id": learning_id}):
        deliveries[delivery["learning_id"]].append(delivery)
    history = History(db)
    impacts = [
        impact_of(lesson, history, deliveries[lesson["learning_id"]])
        for lesson in fetch(db, _LESSONS, {"id": learning_id, "project": project})
    ]
    return sorted(impacts, key=lambda i: (i.verdict != "ignored", i.verdict != "working", i.delivered_at is None))


def impact_of(lesson: Row, history: History, deliveries: list[Row]) -> Impact:
    """`deliveries` are the lesson's, oldest first. With none, the timeline still shows when it came up."""
    deliveries = _of_present_wording(deliveries, lesson["reworded_at"])
    delivered_at = deliveries[0]["delivered_at"] if deliveries else None
    timeline = _timeline(history.chances(lesson), deliveries)
    before, after = (
        Rate.of(sum(point.repeated for point in points), len(points))
        for points in ([point for point in timeline if point.phase == phase] for phase in ("before", "after"))
    )
    named = (lesson["learning_id"], lesson["project"], lesson["text"], lesson["kind"])
    rates = (before, after, change(before, after))
    return Impact(*named, verdict(before, after), delivered_at, *rates, timeline, history.prevented(lesson))


def _of_present_wording(deliveries: list[Row], reworded_at: datetime | None) -> list[Row]:
    """A rewording starts a new "after". An export that held the old words holds the new ones from then on."""
    if reworded_at is None:
        return deliveries
    return [
        delivery | {"delivered_at": max(delivery["delivered_at"], reworded_at)}
        for delivery in deliveries
        if delivery["delivered_at"] >= reworded_at
        or (_is_export(delivery) and (delivery["withdrawn_at"] is None or delivery["withdrawn_at"] > reworded_at))
    ]


def _is_export(delivery: Row) -> bool:
    """A line that a sweep added has the target `file#id`. It is the person's own, and no run rewrites it."""
    return bool(delivery["target"]) and not re.search(r"#[0-9a-f]{12}$", delivery["target"])


def _timeline(chances: list[Chance], deliveries: list[Row]) -> list[Point]:
    """The lesson's timeline.

    It starts at the session that taught the lesson, which is no repeat and is left out of the counts.
    """
    by_session = {d["session_id"]: d for d in reversed(deliveries) if d["session_id"]}
    general = [delivery for delivery in deliveries if not delivery["session_id"]]
    points: list[Point] = []
    for chance in chances:
        where = (chance.session_id, chance.started_at)
        direct = by_session.get(chance.session_id)
        since = min(filter(None, (_reached(chance, d) for d in (*general, direct) if d)), default=None)
        # Saying a lesson again makes the prompt hook deliver it. That session was not spared, so it is no success.
        if since and (not chance.repeats or chance.repeats[-1] >= since):
            points.append(Point(*where, "after", bool(chance.repeats)))
        elif deliveries and chance.started_at >= deliveries[0]["delivered_at"]:
            points.append(Point(*where, "undelivered", bool(chance.repeats)))
        elif points or chance.repeats:
            points.append(Point(*where, "before" if points else "first", bool(chance.repeats)))
    return points


def _reached(chance: Chance, delivery: Row) -> datetime | None:
    """From when the agent of that session had the lesson through this delivery, if it had."""
    moment: datetime = delivery["delivered_at"]
    if delivery["session_id"]:
        return moment + _SAME_PROMPT if delivery["channel"] == "prompt" else moment
    if delivery["project"] not in (None, chance.project):
        return None
    if not delivery["target"]:  # MCP does not say which session asked.
        return moment if chance.started_at <= moment <= chance.ended_at else None
    target = delivery["target"].replace("\\", "/").removeprefix(delivery["project"] or "") + "/"
    can_read = all(chance.agent == agent for mark, agent in _READERS.items() if mark in target)
    in_place = moment <= chance.started_at <= (delivery["withdrawn_at"] or chance.started_at)
    return chance.started_at if can_read and in_place else None


# What to say of an impact, and what to do about a lesson that is ignored or unused.

UNUSED_AFTER = timedelta(days=30)
_UNUSED_SESSIONS = 10
CAVEAT = "These are counts before and after, not an experiment: the work itself may have changed."

# Only once lessons are being delivered at all, and the project has had sessions that could have used this one.
_UNUSED = """
SELECT learning_id, text FROM learnings l
WHERE status = 'promoted' AND promoted_at < $since
  AND EXISTS (FROM deliveries WHERE delivered_at < $since)
  AND NOT EXISTS (
    FROM deliveries d WHERE d.learning_id = l.learning_id AND d.delivered_at < $until
        AND if(d.target IS NULL, d.delivered_at, coalesce(d.withdrawn_at, $until)) >= $since)
  AND $sessions <= (
    SELECT count(*) FROM sessions s
    WHERE s.started_at BETWEEN $since AND $until AND NOT s.subagent AND coalesce(s.project = l.project, true))
ORDER BY learning_id
"""


def counts_in_words(impact: Impact) -> str:
    stopped = f" The guard prevented it {counted(impact.prevented, 'time')}." if impact.prevented else ""
    return _repeats_in_words(impact) + stopped


def _repeats_in_words(impact: Impact) -> str:
    what = "Failed again" if impact.kind == "fix" else "Said again"
    before = f"{what} in {impact.before.repeats} of {counted(impact.before.sessions, 'session')}"
    if impact.delivered_at is None:
        return f"{before}; not delivered yet." if impact.before.sessions else "Not delivered yet."
    if not (impact.before.sessions or impact.after.sessions):
        return "Delivered, but no session has put it to the test yet."
    counts = f"{before} before delivery, and {impact.after.repeats} of {impact.after.sessions} with it"
    if impact.change is None:
        return f"{counts}."
    low, high = (f"{bound * 100:+.0f}" for bound in impact.change)
    return f"{counts} (change {low} to {high} points, {CONFIDENCE:.0%} interval)."


def suggestion(impact: Impact) -> str | None:
    if impact.verdict != "ignored":
        return None
    key = impact.learning_id
    reword = f"Reword it (`harvest edit {key}`) or retire it (`harvest reject {key}`)."
    return f"Stop the wrong command: `harvest guard {key}`. {reword}" if commands_in(impact.text) else reword


def unused_lessons(db: Database, until: datetime) -> list[Row]:
    """Promoted lessons that reached no agent in the 30 days before."""
    return fetch(db, _UNUSED, {"since": until - UNUSED_AFTER, "until": until, "sessions": _UNUSED_SESSIONS})


def backtest_in_words(sessions: int) -> str:
    return f"would have applied in {counted(sessions, 'earlier session')}"
