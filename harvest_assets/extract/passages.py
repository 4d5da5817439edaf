"""Reads chunks back from the lake as the passages that extractors are given."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from harvest_assets.extract.protocol import Passage, SeenTurn
from harvest_assets.store.lake_views import Database, stream_rows
from harvest_assets.store.turn_ranges import IN_RANGE

_EARLIER_TURNS = 60
CHUNKS_AT_ONCE = 100  # Joining a huge transcript at once does not fit in memory.

_CHUNKS = """
SELECT chunk_id, transcript_id, session_id, first_seq, own_seq, last_seq, headless
FROM lake.chunks JOIN lake.transcript_facts USING (transcript_id)
WHERE transcript_id IN (SELECT unnest($ids)) ORDER BY transcript_id, number
"""
_TURNS = f"""
WITH wanted AS MATERIALIZED (
    SELECT transcript_id, seq, turn_id, speaker, kind, text, ts FROM lake.turns WHERE {IN_RANGE}
),
all_calls AS NOT MATERIALIZED (FROM lake.tool_calls WHERE transcript_id IN (SELECT unnest($ids))),
calls AS (FROM all_calls WHERE turn_id IN (SELECT turn_id FROM wanted)),
results AS (
    SELECT transcript_id, result_turn_id AS turn_id, max(outcome) AS outcome FROM all_calls
    WHERE result_turn_id IN (SELECT turn_id FROM wanted) GROUP BY ALL
)
SELECT transcript_id, seq, turn_id, speaker, kind, text, wanted.ts,
       calls.tool, calls.command, coalesce(calls.outcome, results.outcome), calls.result_turn_id
FROM wanted LEFT JOIN calls USING (transcript_id, turn_id) LEFT JOIN results USING (transcript_id, turn_id)
ORDER BY transcript_id, seq
"""


class ChunkSpan(NamedTuple):
    chunk_id: str
    transcript_id: str
    session_id: str
    first_seq: int
    own_seq: int
    last_seq: int
    headless: bool


def read_passages(db: Database, transcript_ids: Collection[str]) -> Iterator[tuple[ChunkSpan, Passage]]:
    """One chunk at a time. `db` is busy until the last one: its results stream."""
    ordered = list(map(ChunkSpan._make, db.execute(_CHUNKS, {"ids": list(transcript_ids)}).fetchall()))
    spans = defaultdict(list)
    for span in ordered:
        spans[span.transcript_id].append(span)
    for transcript_id, rows in groupby(_turn_rows(db, ordered), itemgetter(0)):
        yield from _passages(spans[transcript_id], ((row[1], SeenTurn(*row[2:])) for row in rows))


def _turn_rows(db: Database, spans: list[ChunkSpan]) -> Iterator[tuple[Any, ...]]:
    for start in range(0, len(spans), CHUNKS_AT_ONCE):
        some = spans[start : start + CHUNKS_AT_ONCE]
        bounds = {
            "ids": list({span.transcript_id for span in some}),
            "first": some[0].transcript_id,
            "first_seq": some[0].own_seq,
            "last": some[-1].transcript_id,
            "last_seq": some[-1].last_seq,
            "lowest": min(span.own_seq for span in some),
            "highest": max(span.last_seq for span in some),
        }
        yield from stream_rows(db, _TURNS, bounds)


def _passages(spans: list[ChunkSpan], turns: Iterator[tuple[int, SeenTurn]]) -> Iterator[tuple[ChunkSpan, Passage]]:
    before: list[tuple[int, SeenTurn]] = []
    upcoming, prompts = next(turns, None), 0
    for span in spans:
        own = []
        while upcoming and upcoming[0] <= span.last_seq:
            own.append(upcoming)
            upcoming = next(turns, None)
        if not own:
            continue  # A fork copied all of it.
        overlap = [turn for seq, turn in before if seq >= span.first_seq]
        earlier = [turn for seq, turn in before if seq < span.first_seq][-_EARLIER_TURNS:]
        seen = overlap + [turn for _, turn in own]
        yield span, Passage(span.session_id, seen, len(overlap), prompts, earlier, span.headless)
        prompts += sum(turn.speaker == "human" for _, turn in own)
        before = (before + own)[-2 * _EARLIER_TURNS :]
