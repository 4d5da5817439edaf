"""What intake hands to the partitioned stages, which never open the ledger and so can run on other machines."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import msgspec

from harvest_assets.ingest.recipe import Recipe
from harvest_assets.sources.protocol import Identity
from harvest_assets.store.archive import Generation
from harvest_assets.store.atomic import write_if_changed
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger

REVISION = "revision || '.' || hidings"  # The start of a transcript's fingerprint, as SQL on `transcripts`.


@dataclass(frozen=True)
class Entry:
    transcript_id: str
    agent: str
    identity: Identity
    started_at: datetime
    revision: str
    claim: str
    mined: bool
    generations: list[Generation]  # Oldest first.

    @property
    def length(self) -> int:
        return sum(generation.length for generation in self.generations)


@dataclass(frozen=True)
class Manifest:
    day: str
    recipe: Recipe
    entries: list[Entry]


def generations_of(ledger: Ledger) -> dict[str, list[Generation]]:
    generations = defaultdict(list)
    for row in ledger.execute("SELECT * FROM generations ORDER BY transcript_id, number"):
        generations[row["transcript_id"]].append(Generation(*row))
    return generations


def entries_by_day(ledger: Ledger) -> dict[str, list[Entry]]:
    generations, days = generations_of(ledger), defaultdict(list)
    for row in ledger.execute(f"SELECT {REVISION} AS full_revision, * FROM transcripts ORDER BY position"):
        days[row["day"]].append(
            Entry(
                row["transcript_id"],
                row["agent"],
                msgspec.json.decode(row["identity"], type=Identity),
                datetime.fromisoformat(row["started_at"]),
                row["full_revision"],
                row["claim"],
                bool(row["mined"]),
                generations[row["transcript_id"]],
            )
        )
    return days


def write_manifests(home: Home, ledger: Ledger) -> None:
    forgotten = dict(map(tuple, ledger.execute("SELECT turn_id, claim FROM forgotten_turns")))
    write_if_changed(_forgotten_path(home), msgspec.json.encode(forgotten))
    recipe, days = Recipe.current(home, ledger), entries_by_day(ledger)
    for day, entries in days.items():
        write_if_changed(_path(home, day), msgspec.json.encode(Manifest(day, recipe, entries)))
    for path in home.lake.glob("manifests/*.json"):
        if path.stem not in days:
            path.unlink()


def read_manifest(home: Home, day: str) -> Manifest | None:
    try:
        return msgspec.json.decode(_path(home, day).read_bytes(), type=Manifest)
    except FileNotFoundError:
        return None


def read_forgotten_turns(home: Home) -> dict[str, str]:
    """The forgotten turns, each with the claim of the forgotten transcript that held it."""
    return msgspec.json.decode(_forgotten_path(home).read_bytes(), type=dict[str, str])


def _path(home: Home, day: str) -> Path:
    return home.lake / "manifests" / f"{day}.json"


def _forgotten_path(home: Home) -> Path:
    return home.lake / "forgotten.json"
