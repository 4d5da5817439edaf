"""The store in figures, for `status` and for the lines that end a run."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger

_ARCHIVED = """
SELECT count(DISTINCT transcript_id) AS transcripts, coalesce(sum(length), 0) AS bytes,
       coalesce(sum(stored_bytes), 0) AS stored_bytes,
       count(DISTINCT session_id) FILTER (WHERE NOT mined) AS unmined_sessions,
       coalesce(sum(length) FILTER (WHERE NOT mined), 0) AS unmined_bytes
FROM transcripts JOIN generations USING (transcript_id)
"""
_PUBLISHED = """
SELECT count(*) AS sessions, coalesce(sum(human_turns), 0) AS human_turns,
       count(*) FILTER (project IS NULL) AS unresolved_sessions,
       (SELECT count(*) FROM candidates) AS candidates,
       (SELECT count(*) FROM learnings WHERE status = 'promoted') AS promoted,
       (SELECT count(*) FROM review_queue) AS to_review
FROM sessions
"""
_SKIPPED = """
SELECT reason, count(*) AS records, min((source_path, line))[1] AS path, min((source_path, line))[2] AS line
FROM skipped_records WHERE $all OR transcript_id IN (SELECT unnest($ids)) GROUP BY reason ORDER BY records DESC, reason
"""


@dataclass(frozen=True)
class Archived:
    transcripts: int
    bytes: int
    stored_bytes: int
    unmined_sessions: int  # Older history, which `backfill` would add.
    unmined_bytes: int


@dataclass(frozen=True)
class Mined:
    sessions: int
    human_turns: int
    unresolved_sessions: int
    candidates: int
    promoted: int
    to_review: int
    skipped: list[dict[str, Any]]  # Per reason: how many records, and the place of the first.


def archived(ledger: Ledger) -> Archived:
    return Archived(*ledger.execute(_ARCHIVED).fetchone())


def unreadable_files(ledger: Ledger) -> list[dict[str, str]]:
    return [dict(row) for row in ledger.execute("SELECT path, problem FROM files WHERE problem NOT NULL ORDER BY path")]


def mined(home: Home, skipped_in: Collection[str] | None = None) -> Mined:
    """`skipped_in` limits the skipped records to those transcripts."""
    from harvest_assets.store.lineage import fetch, read_lineage  # A run with nothing to do loads no DuckDB.

    with read_lineage(home) as db:
        skipped = fetch(db, _SKIPPED, {"all": skipped_in is None, "ids": list(skipped_in or ())})
        return Mined(**fetch(db, _PUBLISHED)[0], skipped=skipped)
