"""Reads chunks back from the lake as the passages that extractors are given."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import polars as pl

from harvest_assets.extract.protocol import Passage, SeenTurn
from harvest_assets.store.lake_frames import TranscriptRows
from harvest_assets.store.tables.findings import CHUNKS
from harvest_assets.store.tables.transcripts import TOOL_CALLS, TRANSCRIPT_FACTS

_EARLIER_TURNS = 60


class ChunkSpan(NamedTuple):
    chunk_id: str
    transcript_id: str
    session_id: str
    first_seq: int
    own_seq: int
    last_seq: int
    headless: bool


def read_passages(transcripts: TranscriptRows) -> Iterator[tuple[ChunkSpan, Passage]]:
    """One chunk at a time."""
    chunks = transcripts.rows(CHUNKS).join(transcripts.rows(TRANSCRIPT_FACTS), on="transcript_id")
    spans = defaultdict(list)
    for span in map(ChunkSpan._make, chunks.sort("number").select(ChunkSpan._fields).collect().rows()):
        spans[span.transcript_id].append(span)
    for transcript_id, rows in groupby(_turn_rows(transcripts), itemgetter(0)):
        yield from _passages(spans[transcript_id], ((row[1], SeenTurn(*row[2:])) for row in rows))


def _turn_rows(transcripts: TranscriptRows) -> Iterator[tuple[Any, ...]]:
    """A turn's transcript and `seq`, then the fields of `SeenTurn`."""
    for some in transcripts.turns(["transcript_id", "seq", "turn_id", "speaker", "kind", "text", "ts"]):
        turns = some.collect()
        ids = turns["turn_id"].implode()
        calls = (
            transcripts.rows(TOOL_CALLS)
            .select("transcript_id", "turn_id", "tool", "command", "outcome", "result_turn_id")
            .filter(pl.col("turn_id").is_in(ids) | pl.col("result_turn_id").is_in(ids))
            .collect()
            .rows()
        )
        details = {call[:2]: call[2:] for call in calls}
        for transcript_id, *_, outcome, result_id in sorted(calls, key=itemgetter(4), reverse=True):
            details.setdefault((transcript_id, result_id), (None, None, outcome, None))
        yield from (row + details.get((row[0], row[2]), ()) for row in turns.iter_rows())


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
