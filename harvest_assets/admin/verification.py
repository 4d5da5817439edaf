"""Reads every published quote again from the archive."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from harvest_assets.ingest.manifest import Entry, entries_by_day
from harvest_assets.pipeline.days.turns import archived_events, stored_text, turn_id
from harvest_assets.sources.events import Turn
from harvest_assets.store import progress
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.lineage import Row, fetch, read_lineage
from harvest_assets.store.redaction import Redactor
from harvest_assets.store.settings.sections import RedactionSettings

_QUOTES = """
SELECT transcript_id, candidate_id, turn_id, quote, source_path, generation, line
FROM evidence LEFT JOIN turns USING (transcript_id, turn_id) ORDER BY transcript_id, line, candidate_id
"""


@dataclass(frozen=True)
class Mismatch:
    candidate_id: str
    source_path: str | None
    line: int | None
    problem: str


@dataclass(frozen=True)
class Verification:
    quotes: int
    transcripts: int
    mismatches: list[Mismatch]


def verify_quotes(home: Home) -> Verification:
    """The caller holds the run lock, so that the archive and the publication stay as they are."""
    quotes = defaultdict(list)
    with read_lineage(home) as db:
        for row in fetch(db, _QUOTES):
            quotes[row["transcript_id"]].append(row)
    with open_ledger(home) as ledger:
        entries = {entry.transcript_id: entry for day in entries_by_day(ledger).values() for entry in day}
        redactor = RedactionSettings.load(home).redactor()
    mismatches: list[Mismatch] = []
    for transcript_id, rows in progress.through("Reading the archive", quotes.items(), len(quotes)):
        entry = entries.get(transcript_id)
        turns = _quoted_turns(home, entry, {row["turn_id"] for row in rows}) if entry else {}
        mismatches += _mismatches(rows, turns, redactor)
    return Verification(sum(map(len, quotes.values())), len(quotes), mismatches)


def _quoted_turns(home: Home, entry: Entry, wanted: set[str]) -> dict[tuple[str, int, int], Turn]:
    """The quoted turns, by their id, generation and line."""
    turns: dict[tuple[str, int, int], Turn] = {}
    for generation in entry.generations:
        for event in archived_events(home, entry, generation):
            if isinstance(event, Turn) and (key := turn_id(entry.agent, event.key)) in wanted:
                turns.setdefault((key, generation.number, event.place.line), event)
    return turns


def _mismatches(quotes: list[Row], turns: dict[tuple[str, int, int], Turn], redactor: Redactor) -> Iterator[Mismatch]:
    for row in quotes:
        turn = turns.get((row["turn_id"], row["generation"], row["line"]))
        if not (turn and row["quote"].strip() and row["quote"] in stored_text(turn, redactor)):
            problem = "the quote is not in that turn" if turn else "the archive does not hold that turn"
            yield Mismatch(row["candidate_id"], row["source_path"], row["line"], problem)
