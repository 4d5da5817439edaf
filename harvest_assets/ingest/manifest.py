"""What intake hands to the partitioned stages, which never open the ledger and so can run on other machines."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path

import msgspec

from harvest_assets.sources.protocol import Identity
from harvest_assets.sources.registry import installed_sources
from harvest_assets.store import lake
from harvest_assets.store.archive import Generation
from harvest_assets.store.atomic import write_if_changed
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger, transaction
from harvest_assets.store.redaction import REDACTION_VERSION
from harvest_assets.store.settings.sections import ChunkSettings, RedactionSettings
from harvest_assets.store.state import Key

# Everything besides a transcript's bytes that decides its rows. When a part changes, its stage is due again.

# A newer extractor does not rewrite history by itself: `remine` changes this key of the ledger's state.
MINING_ROUND = Key("mining_round", int)
REDACTED_WITH = Key("redacted_with", str)  # The mark of the rules that the ledger's own text last went through.


@dataclass(frozen=True)
class Recipe:
    reader_versions: dict[str, int]
    redaction_version: str
    redaction_patterns: list[str]
    chunk_tokens: int
    token_counter: str
    mining_round: str

    @classmethod
    def current(cls, home: Home, ledger: Ledger) -> "Recipe":
        chunks = ChunkSettings.load(home)
        return cls(
            {name: source.version for name, source in installed_sources().items()},
            str(REDACTION_VERSION),
            RedactionSettings.load(home).patterns,
            chunks.max_tokens,
            chunks.token_counter,
            str(MINING_ROUND.get(ledger) or ""),
        )

    def marks(self, agent: str) -> dict[str, str]:
        """What each stage appends to a transcript's fingerprint, in the stages' order."""
        reading = (self.reader_versions.get(agent), self.redaction_version, self.redaction_patterns)
        return {
            "turns": "/" + stable_id(*reading, length=6),
            "chunks": "/" + stable_id(self.chunk_tokens, self.token_counter, length=6),
            "candidates": "/" + self.mining_round,
        }


def reading_mark(fingerprint: str) -> str:
    """The part that the stage `turns` appended."""
    return fingerprint.partition("/")[2].partition("/")[0]


def is_redaction_due(home: Home, ledger: Ledger) -> bool:
    """Whether the rules have changed since a run last applied them to the ledger."""
    return REDACTED_WITH.get(ledger) not in (None, RedactionSettings.load(home).mark)


def is_redacted(home: Home, ledger: Ledger, listing: lake.Listing) -> bool:
    """Whether the ledger and these files of the lake are as today's rules would leave them."""
    recipe = Recipe.current(home, ledger)
    current = cache(lambda agent: reading_mark(recipe.marks(agent)["turns"]))
    return not is_redaction_due(home, ledger) and all(
        reading_mark(listing.fingerprints[key]) == current(agent)
        for key, agent in ledger.execute("SELECT transcript_id, agent FROM transcripts").fetchall()
        if key in listing.fingerprints
    )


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


def drop_transcript(ledger: Ledger, transcript_id: str) -> None:
    """Its files stay listed, as not archived."""
    ledger.execute("DELETE FROM transcripts WHERE transcript_id = ?", (transcript_id,))
    ledger.execute("UPDATE files SET archived = 0, generation = NULL WHERE transcript_id = ?", (transcript_id,))


def note_hidden_turns(ledger: Ledger, transcript_id: str) -> None:
    """Changes its revision, so that it is parsed again without them."""
    ledger.execute("UPDATE transcripts SET hidings = hidings + 1 WHERE transcript_id = ?", (transcript_id,))


def note_mined(ledger: Ledger, transcript_ids: Container[str]) -> None:
    """So that a backfilled transcript is mined again if the lake is ever lost."""
    with transaction(ledger):
        waiting = ledger.execute("SELECT transcript_id FROM transcripts WHERE NOT mined").fetchall()
        mined = [(key,) for (key,) in waiting if key in transcript_ids]
        ledger.executemany("UPDATE transcripts SET mined = 1 WHERE transcript_id = ?", mined)
