"""Forgets sessions for good: their tombstones keep them, and the copies in their forks, from being read again."""

import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harvest_assets.ingest.joining import part_all_within
from harvest_assets.ingest.manifest import entries_by_day, note_hidden_turns
from harvest_assets.pipeline.days.turns import archived_events, turn_id
from harvest_assets.pipeline.intake import follow_moves
from harvest_assets.pipeline.removal import remove_transcripts
from harvest_assets.sources.events import Turn
from harvest_assets.store import lake, unfinished
from harvest_assets.store.archive import delete_archived
from harvest_assets.store.clock import stamp
from harvest_assets.store.file_paths import is_within
from harvest_assets.store.home import Home
from harvest_assets.store.lake_views import parquet_select, scratch_database, stream_rows
from harvest_assets.store.ledger import Ledger, transaction
from harvest_assets.store.tables.transcripts import TURNS
from harvest_assets.store.tracking import INTAKE_DUE, leave_out, untrack
from harvest_assets.store.upkeep import drop_damaged

_TOMBSTONE_TURN = (
    "INSERT INTO forgotten_turns VALUES (?, ?) ON CONFLICT DO UPDATE SET claim = min(claim, excluded.claim)"
)


@dataclass(frozen=True)
class Forgotten:
    sessions: int
    transcripts: int
    copied_from: list[str]  # Sessions that own history which a forgotten one had copied. They keep it.


def was_forgotten(ledger: Ledger, project: str) -> bool:
    return any(is_within(project, path) for (path,) in ledger.execute("SELECT path FROM forgotten_projects"))


def holds_lessons(ledger: Ledger, project: str) -> bool:
    folders = ledger.execute("SELECT project FROM learnings WHERE project NOT NULL UNION SELECT folder FROM made_for")
    return any(is_within(folder, project) for (folder,) in folders)


def unpurged_exports(ledger: Ledger) -> list[str]:
    """The problem of each export that could not be written anew."""
    return [
        problem for (problem,) in ledger.execute("SELECT problem FROM exports WHERE problem NOT NULL ORDER BY path")
    ]


def forget(
    home: Home, ledger: Ledger, transcripts: Sequence[sqlite3.Row], project: str | None = None, at: str | None = None
) -> Forgotten:
    """Records it in the ledger. The caller holds the run lock, and runs the graph next to purge the files."""
    drop_damaged(home)  # Their days are then built again, with the tombstones.
    claims = _claims_on_turns(home, ledger, {row["transcript_id"] for row in transcripts})
    sessions = {row["session_id"] for row in transcripts}
    holders, owners, at = _other_holders(home, claims), set(), at or stamp()
    INTAKE_DUE.set(ledger, "forgotten sessions are not yet purged")
    with transaction(ledger):
        unfinished.begin(home, unfinished.FORGETTING)
        ledger.executemany("INSERT OR IGNORE INTO forgotten_sessions VALUES (?, ?)", [(s, at) for s in sessions])
        ledger.executemany(_TOMBSTONE_TURN, claims.items())
        remove_transcripts(home, ledger, transcripts)
        if project:
            part_all_within(ledger, project, follow_moves)
            remove_transcripts(home, ledger, [], project)
        for row in ledger.execute("SELECT transcript_id, session_id, claim FROM transcripts").fetchall():
            if claim := holders.get(row["transcript_id"]):
                note_hidden_turns(ledger, row["transcript_id"])
                owners |= {row["session_id"]} if row["claim"] < claim else set()
        if project:
            ledger.execute("INSERT OR IGNORE INTO forgotten_projects VALUES (?, ?)", (project, at))
            untrack(ledger, project)
            leave_out(ledger, project)  # The inbox and imports need no tracking.
    for row in transcripts:
        delete_archived(home, row["transcript_id"])
    return Forgotten(len(sessions), len(transcripts), sorted(owners))


def _claims_on_turns(home: Home, ledger: Ledger, transcript_ids: set[str]) -> dict[str, str]:
    """The transcripts' claims on their turns.

    They are read from the archive, since a session may not be mined yet, and from the lake, since its file may be
    damaged.
    """
    entries = [
        entry for day in entries_by_day(ledger).values() for entry in day if entry.transcript_id in transcript_ids
    ]
    claim_of = {entry.transcript_id: entry.claim for entry in entries}
    parsed = [(claim_of[key], held) for key, held in _parsed_turns(home) if key in claim_of]
    return {held: claim for claim, held in sorted(parsed, reverse=True)} | {
        turn_id(entry.agent, event.key): entry.claim
        for entry in sorted(entries, key=lambda entry: entry.claim, reverse=True)
        for generation in entry.generations
        for event in archived_events(home, entry, generation)
        if isinstance(event, Turn)
    }


def _other_holders(home: Home, claims: dict[str, str]) -> dict[str, str]:
    """The parsed transcripts that hold any of these turns, each with the weakest forgotten claim on them."""
    holders = dict[str, str]()
    for transcript_id, held in _parsed_turns(home):
        if held in claims:
            holders[transcript_id] = max(claims[held], holders.get(transcript_id, ""))
    return holders


def _parsed_turns(home: Home) -> Iterator[tuple[str, str]]:
    """The ids of each transcript and turn, with the copies in forks."""
    parsed = lake.Listing()
    for name in lake.listing_names(home, lake.day_listing("*", TURNS.name)):
        if (day := lake.read_listing(home, name)).is_whole(home):
            parsed.add(day)
    with scratch_database(home) as db:
        yield from stream_rows(db, f"SELECT transcript_id, turn_id FROM ({parquet_select(home, parsed, TURNS)})")
