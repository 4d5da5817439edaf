"""Cuts a day's transcripts into chunks."""

import pkgutil
from collections.abc import Callable
from itertools import groupby
from operator import itemgetter

from harvest_assets.extract.chunking import Spoken, cut_chunks
from harvest_assets.pipeline.days.stage import Batch, Stage
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.ids import stable_id
from harvest_assets.store.tables.findings import CHUNKS
from harvest_assets.store.tables.transcripts import TURNS
from harvest_assets.store.turn_ranges import ordered_turns

_COLUMNS = ", ".join(("transcript_id", "session_id", *Spoken._fields))


def chunk_transcripts(batch: Batch) -> None:
    recipe = batch.manifest.recipe
    count_tokens = _token_counter(recipe.token_counter)
    with batch.database(TURNS) as db:
        for owner, rows in groupby(ordered_turns(db, _COLUMNS, batch.transcript_ids), itemgetter(0, 1)):
            turns = (Spoken._make(row[2:]) for row in rows)
            for number, chunk in enumerate(cut_chunks(turns, recipe.chunk_tokens, count_tokens)):
                own = chunk.turns[chunk.overlap :]
                bounds = (chunk.turns[0].seq, own[0].seq, own[-1].seq)
                counts = (len(chunk.turns), sum(turn.speaker == "human" for turn in own), count_tokens(chunk.text))
                batch.out[CHUNKS].add(
                    (stable_id(owner[0], own[0].turn_id), *owner, number, *bounds, *counts, chunk.text)
                )


STAGE = Stage(CHUNKS.name, TURNS.name, (CHUNKS,), chunk_transcripts)


def _token_counter(name: str) -> Callable[[str], int]:
    try:
        counter: Callable[[str], int] = pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise HarvestError(f"Cannot load {name} ({error}). Run: harvest config unset chunks.token_counter") from error
    return counter
