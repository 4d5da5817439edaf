"""The briefs that were ingested in the period."""

from harvest_assets.curate.briefs import source_label
from harvest_assets.digest.days import Period
from harvest_assets.digest.model import Extra
from harvest_assets.store.home import Home
from harvest_assets.store.lake_views import Database
from harvest_assets.store.lineage import fetch

_LISTED = 10  # Of a longer period.
_INGESTED = """
SELECT *, coalesce(decided_at, created_at) AS ingested_at FROM briefs
WHERE status = 'ingested' AND ingested_at >= $start AND ingested_at < $end AND coalesce(project = $project, true)
ORDER BY term, score DESC, brief_id
"""


def extra(home: Home, db: Database, period: Period) -> Extra | None:
    briefs = fetch(db, _INGESTED, period.bounds)
    lines = [
        f"{brief['term']}: {brief['executive_summary']} (from {source_label(brief)}) "
        f"`harvest research show {brief['target_id']}`"
        for brief in briefs
    ]
    if not period.is_one_day and lines[_LISTED:]:
        lines[_LISTED:] = [f"And {len(lines) - _LISTED:,} more: `harvest research list`"]
    sessions = sorted({brief["source"] for brief in briefs if brief["source_kind"] == "session"})
    return Extra("Research: reference material, not rules", lines, session_ids=sessions)
