"""The mined transcripts as model reading needs them, with forks settled."""

from collections.abc import Collection, Iterator
from itertools import groupby
from typing import NamedTuple

from harvest_assets.extract.passages import read_passages
from harvest_assets.extract.protocol import SeenTurn
from harvest_assets.store.ids import stable_id
from harvest_assets.store.lake import Listing
from harvest_assets.store.lake_views import Database
from harvest_assets.store.ledger import Ledger

_COPIED = "SELECT transcript_id, count(*) FROM lake.copies GROUP BY ALL"
_HELD = "SELECT transcript_id, session_id, project FROM transcripts ORDER BY 1"


class Transcript(NamedTuple):
    session_id: str
    project: str | None
    fingerprint: str  # Changes with its turns, its local candidates and its project.


def mined_transcripts(db: Database, ledger: Ledger, settled: Listing) -> dict[str, Transcript]:
    copied = dict(db.execute(_COPIED).fetchall())
    return {
        key: Transcript(session_id, project, stable_id(settled.fingerprints[key], project, copied.get(key)))
        for key, session_id, project in ledger.execute(_HELD)
        if key in settled.fingerprints
    }


def turns_by_transcript(db: Database, transcript_ids: Collection[str]) -> Iterator[tuple[str, Iterator[SeenTurn]]]:
    """`db` is busy until the last one: its results stream."""
    for key, passages in groupby(read_passages(db, transcript_ids), lambda item: item[0].transcript_id):
        yield key, (turn for _, passage in passages for turn in passage.turns[passage.overlap :])
