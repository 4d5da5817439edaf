"""Lessons that are ignored or unused, each with a suggestion."""

from datetime import timedelta

from harvest_assets.curate.impact.advice import UNUSED_AFTER, counts_in_words, suggestion, unused_lessons
from harvest_assets.curate.impact.measure import Impact, measure_impact
from harvest_assets.digest.days import Period
from harvest_assets.digest.model import Extra
from harvest_assets.store.home import Home
from harvest_assets.store.lake_views import Database
from harvest_assets.store.phrases import shortened

_QUOTED_CHARS = 140
_REMINDED_EVERY = timedelta(days=7)


def extra(home: Home, db: Database, period: Period) -> Extra | None:
    if not db.execute("SELECT 1 FROM deliveries, day_sessions LIMIT 1").fetchall():
        return None
    lines = {
        impact.learning_id: f"Ignored: {_quoted(impact.text)} {counts_in_words(impact)} {suggestion(impact)}"
        for impact in measure_impact(db, period.project)
        if impact.verdict == "ignored" and _came_back_in(period, impact)
    }
    # An unused lesson is news in the week in which it becomes so.
    known = {row["learning_id"] for row in unused_lessons(db, min(period.start, period.end - _REMINDED_EVERY))}
    known |= {
        key
        for (key,) in db.execute("SELECT learning_id FROM learnings WHERE project != ?", [period.project]).fetchall()
    }
    for key, text in (row.values() for row in unused_lessons(db, period.end)):
        if key not in known:
            lines[key] = (
                f"Unused for {UNUSED_AFTER.days} days: {_quoted(text)} Reword it so that tasks match it "
                f"(`harvest edit {key}`) or retire it (`harvest reject {key}`)."
            )
    return Extra("Lessons that need attention", list(lines.values()), list(lines))


def _came_back_in(period: Period, impact: Impact) -> bool:
    return any(p.phase == "after" and p.repeated and period.start <= p.started_at < period.end for p in impact.timeline)


def _quoted(text: str) -> str:
    return f"“{shortened(text, _QUOTED_CHARS)}”"
