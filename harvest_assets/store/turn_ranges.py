"""Reads turns in order a range at a time, since sorting a huge transcript at once takes too much memory."""

from collections.abc import Collection, Iterator
from typing import Any

from harvest_assets.store.lake_views import Database, stream_rows
from harvest_assets.store.lineage import fetch

TURNS_AT_ONCE = 20_000

# From `$first_seq` of transcript `$first` to `$last_seq` of `$last`. The outer bounds let DuckDB skip whole files.
IN_RANGE = """transcript_id IN (SELECT unnest($ids)) AND seq BETWEEN $lowest AND $highest
    AND (transcript_id != $first OR seq >= $first_seq) AND (transcript_id != $last OR seq <= $last_seq)"""
_RANGES = """
WITH numbered AS (
    SELECT transcript_id, seq, row_number() OVER (ORDER BY transcript_id, seq) AS position
    FROM lake.turns WHERE transcript_id IN (SELECT unnest($ids))
)
SELECT list(DISTINCT transcript_id) AS ids, min(seq) AS lowest, max(seq) AS highest,
    min(transcript_id) AS first, arg_min(seq, position) AS first_seq,
    max(transcript_id) AS last, arg_max(seq, position) AS last_seq
FROM numbered GROUP BY position // $size ORDER BY min(position)
"""


def ordered_turns(db: Database, columns: str, transcript_ids: Collection[str]) -> Iterator[tuple[Any, ...]]:
    """The turns by transcript, and then as they were said. `db` is busy until the last one."""
    query = f"SELECT {columns} FROM lake.turns WHERE {IN_RANGE} ORDER BY transcript_id, seq"
    for bounds in fetch(db, _RANGES, {"ids": list(transcript_ids), "size": TURNS_AT_ONCE}):
        yield from stream_rows(db, query, bounds)
