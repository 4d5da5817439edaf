"""Counts, per delivered lesson, the sessions before and after its delivery in which the mistake came back."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from harvest_assets.curate.impact.history import Chance, History
from harvest_assets.curate.impact.rates import Rate, Verdict, change, verdict
from harvest_assets.store.lake_views import Database
from harvest_assets.store.lineage import Row, fetch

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
    """It starts at the session that taught the lesson, which is no repeat and is left out of the counts."""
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
