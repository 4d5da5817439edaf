"""Finds damaged archive files, has them made again while their originals last, and has mended ones parsed again."""

import os
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from harvest_assets.ingest.manifest import generations_of
from harvest_assets.store import progress
from harvest_assets.store.archive import Generation, state_of
from harvest_assets.store.clock import now
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger, transaction
from harvest_assets.store.state import json_key

# With their states, so that each is looked at again only after a change.
_DAMAGED = json_key("damaged_archive", dict[str, str])
_RESIZE = "UPDATE generations SET stored_bytes = ? WHERE transcript_id = ? AND number = ? AND sha256 = ?"


def note_damage(home: Home, ledger: Ledger, read_all: bool = False, suspects: Collection[str] = ()) -> list[Generation]:
    """Returns the damaged ones. Those of the transcripts in `suspects` are read, and the others only measured."""
    known, held = _known(ledger), _generations(ledger)

    def is_damaged(generation: Generation) -> bool:
        if not (read_all or generation.transcript_id in suspects or _key(generation) in known):
            return generation.is_lost(home)
        if known.get(_key(generation)) == _state(home, ledger, generation):
            return True
        return generation.is_damaged(home) and not _adopt_recompressed(home, ledger, generation)

    looked_at: Iterable[Generation] = progress.through("Checking the archive", held, len(held)) if read_all else held
    if damaged := list(filter(is_damaged, looked_at)):
        still_held = set(_generations(ledger))  # A run may have dropped or extended some meanwhile.
        damaged = [generation for generation in damaged if generation in still_held]
    found = {_key(generation): _state(home, ledger, generation) for generation in damaged}
    if found != known:
        with transaction(ledger):
            for generation in damaged:
                _archive_again(ledger, generation)
            for generation in held:
                if _key(generation) in known and _key(generation) not in found:
                    _parse_again(ledger, generation)
            _DAMAGED.set(ledger, found or None)
    return damaged


def thought_sound(ledger: Ledger) -> list[Generation]:
    known = _known(ledger)
    return [generation for generation in _generations(ledger) if _key(generation) not in known]


def _adopt_recompressed(home: Home, ledger: Ledger, generation: Generation) -> bool:
    """A copy out of a backup may hold the same transcript in more or fewer bytes."""
    try:
        size = generation.path(home).stat().st_size
    except OSError:
        return False
    if size in (0, generation.stored_bytes) or replace(generation, stored_bytes=size).is_damaged(home):
        return False
    ledger.execute(_RESIZE, (size, generation.transcript_id, generation.number, generation.sha256))
    return True


def _known(ledger: Ledger) -> dict[str, str]:
    return _DAMAGED.get(ledger) or {}


def _generations(ledger: Ledger) -> list[Generation]:
    return [generation for held in generations_of(ledger).values() for generation in held]


def _key(generation: Generation) -> str:
    return f"{generation.transcript_id}/{generation.number}"


def _state(home: Home, ledger: Ledger, generation: Generation) -> str:
    """The archive file's state, with that of its originals, which may come back as a disk is mounted."""
    return state_of([generation.path(home), *(Path(path) for path, _ in _originals(ledger, generation))])


def _originals(ledger: Ledger, generation: Generation) -> list[tuple[str, str]]:
    return ledger.execute(
        "SELECT path, excerpt FROM files WHERE transcript_id = ? AND generation = ? ORDER BY path",
        (generation.transcript_id, generation.number),
    ).fetchall()


def _archive_again(ledger: Ledger, generation: Generation) -> None:
    present = [(path, excerpt) for path, excerpt in _originals(ledger, generation) if os.path.lexists(path)]
    ledger.executemany("UPDATE files SET archived = 0 WHERE path = ? AND excerpt = ?", present)


def _parse_again(ledger: Ledger, generation: Generation) -> None:
    """Makes a repaired transcript due again.

    Its bytes are what they were, but the lake may have been built without them.
    """
    revision = stable_id(generation.sha256, now(), length=12)
    ledger.execute("UPDATE transcripts SET revision = ? WHERE transcript_id = ?", (revision, generation.transcript_id))
