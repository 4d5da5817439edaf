"""What a killed command leaves behind: tables that must not be read yet, and temporary files outside the store."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from glob import escape
from pathlib import Path

from harvest_assets.store.atomic import draft_of, replacing
from harvest_assets.store.home import Home
from harvest_assets.store.locks import hold, is_held

FORGETTING = "forgetting"
RESTORING = "restoring"
_MEANINGS = {
    FORGETTING: "A `forget` was cut off, so the tables may still hold what it was to delete.",
    RESTORING: "A restore was cut off, so sessions and turns are missing from the tables.",
}


def begin(home: Home, work: str) -> None:
    """The caller has made a run due, which calls `finish` once it has published."""
    _marker(home, work).touch()


def finish(home: Home) -> None:
    for work in _MEANINGS:
        _marker(home, work).unlink(missing_ok=True)


def cut_off(home: Home, work: str) -> str | None:
    """Why the tables cannot be trusted, unless a run is seeing to that."""
    if _marker(home, work).exists() and not is_held(home.lock_path("run")):
        return f"{_MEANINGS[work]} To finish it: harvest run"
    return None


def _marker(home: Home, work: str) -> Path:
    return home.root / f"unfinished-{work}"


@contextmanager
def replacing_outside(target: Path) -> Iterator[Path]:
    """`replacing` for a file outside the store. The store notes the draft, so that one left by a kill is found."""
    home, draft = Home.from_env(), draft_of(target)
    note = _notes(home) / f"{os.urandom(8).hex()}.path"
    with ExitStack() as stack:
        with suppress(OSError):  # A full or read-only store can still be backed up.
            if os.access(home.root, os.W_OK):
                sweep_outside(home)
                stack.callback(note.with_suffix(".lock").unlink, missing_ok=True)
                stack.enter_context(hold(note.with_suffix(".lock")))
                stack.callback(note.unlink, missing_ok=True)
                note.write_bytes(os.fsencode(draft))
        yield stack.enter_context(replacing(target, draft))


def sweep_outside(home: Home, written: Iterable[Path] = ()) -> None:
    """Deletes the drafts whose writers are gone. Earlier versions noted none, so it also looks beside `written`."""
    beside = ((path.parent, f".{escape(path.name)}.{'[0-9a-f]' * 8}.tmp") for path in map(Path.resolve, written))
    unnoted = {draft for folder, pattern in beside for draft in folder.glob(pattern)}
    for note in _notes(home).glob("*.path"):
        with suppress(OSError):  # Its writer has just finished, or its disk is not there now.
            noted, lock = note.read_bytes(), note.with_suffix(".lock")
            unnoted.discard(draft := Path(os.fsdecode(noted)))
            if not is_held(lock):
                if draft.name.startswith(".") and draft.suffix == ".tmp":  # The note itself may be cut short.
                    draft.parent.stat()
                    draft.unlink(missing_ok=True)
                note.unlink()
                lock.unlink(missing_ok=True)
    for draft in unnoted:
        draft.unlink(missing_ok=True)


def _notes(home: Home) -> Path:
    return home.root / "locks" / "drafts"
