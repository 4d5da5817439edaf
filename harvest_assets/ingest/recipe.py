"""Everything besides a transcript's bytes that decides its rows. When a part changes, its stage is due again."""

from dataclasses import dataclass
from functools import cache

from harvest_assets.sources.registry import installed_sources
from harvest_assets.store import lake
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.redaction import REDACTION_VERSION
from harvest_assets.store.settings.reading import ChunkSettings, RedactionSettings
from harvest_assets.store.state import Key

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
