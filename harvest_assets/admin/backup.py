"""Writes a backup of what cannot be rebuilt: the ledger, the archive and the settings."""

import hashlib
import io
import os
import sqlite3
import tarfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from harvest_assets.ingest.archive_damage import note_damage
from harvest_assets.ingest.file_identity import stored_name
from harvest_assets.ingest.manifest import generations_of
from harvest_assets.store import progress
from harvest_assets.store.config_file import check_values
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, connect_ledger, open_ledger
from harvest_assets.store.ledger_check import find_damage
from harvest_assets.store.ledger_damage import RESTORE_ADVICE, cannot_write
from harvest_assets.store.state import Key
from harvest_assets.store.unfinished import replacing_outside

# The hashes of a backup's files, as `sha256sum` writes them. The ledger holds those of the archive.

CHECKSUMS = "SHA256SUMS"


def hashed_files(home: Home) -> list[Path]:
    drafts = sorted(path for path in home.drafts.rglob("*") if path.suffix != ".tmp")
    return list(filter(Path.is_file, (home.ledger, home.config, *drafts)))


def checksums_of(contents: Mapping[str, bytes]) -> bytes:
    return b"".join(os.fsencode(f"{hashlib.sha256(data).hexdigest()}  {name}\n") for name, data in contents.items())


def match_checksums(backup: Home) -> bool:
    """A later version may list more files."""
    if not (listing := backup.root / CHECKSUMS).is_file():
        return False
    found = checksums_of({path.relative_to(backup.root).as_posix(): path.read_bytes() for path in hashed_files(backup)})
    known = tuple(
        f"  {path.relative_to(backup.root).as_posix()}".encode()
        for path in (backup.ledger, backup.config, backup.drafts)
    )
    return set(found.splitlines()) == {
        line for line in listing.read_bytes().splitlines() if line[64:].startswith(known)
    }


# Writes a backup.

SAVED_FROM = Key("saved_from", str)


def back_up(home: Home, target: Path, on_wait: Callable[[], object] = lambda: None) -> tuple[int, list[Path]]:
    """Returns how many transcripts it holds, and the archive files that were damaged or missing in the store."""
    if target.exists():
        raise HarvestError(f"{target} exists already. Choose another name.")
    check_values(home)  # A backup with bad settings could not be restored.
    # The snapshot is in memory, since the store's own disk may be full or read-only.
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as snapshot:
        snapshot.row_factory = sqlite3.Row
        with _held_still(home, on_wait) as ledger:
            if damage := find_damage(ledger):
                raise HarvestError(f"{home.ledger} is damaged ({damage}), so no backup was made. {RESTORE_ADVICE}")
            ledger.backup(snapshot)
            SAVED_FROM.set(snapshot, stored_name(home.root))
            damaged = note_damage(home, snapshot, read_all=True)  # It notes them, so `restore` expects them.
            with _unless_unwritable():  # So that the next run mends them.
                note_damage(home, ledger, suspects={generation.transcript_id for generation in damaged})
            generations = generations_of(snapshot)
            unreadable = {generation for generation in damaged if not _is_readable(generation.path(home))}
            files = [each.path(home) for held in generations.values() for each in held if each not in unreadable]
            _write(home, target, _contents(home, snapshot), list(filter(Path.exists, files)))
    return len(generations), [generation.path(home) for generation in damaged]


@contextmanager
def _held_still(home: Home, on_wait: Callable[[], object]) -> Iterator[Ledger]:
    """Where the store cannot be written, it can be neither locked nor upgraded, and no run can change it."""
    with ExitStack() as stack:
        ledger = None
        with _unless_unwritable():
            stack.enter_context(home.run_lock(on_wait))
            ledger = stack.enter_context(open_ledger(home))
        yield ledger or stack.enter_context(closing(connect_ledger(home)))


@contextmanager
def _unless_unwritable() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        if not cannot_write(error):
            raise


def _is_readable(path: Path) -> bool:
    """One bad sector must not cost the whole backup."""
    try:
        with path.open("rb") as file:
            hashlib.file_digest(file, "sha256")
    except OSError:
        return False
    return True


def _contents(home: Home, snapshot: Ledger) -> dict[str, bytes]:
    """The backup's files other than the archive, by their names in the backup."""
    contents = {home.ledger.name: snapshot.serialize()}
    for path in hashed_files(home):
        if path != home.ledger:
            contents[path.relative_to(home.root).as_posix()] = path.read_bytes()
    return contents | {CHECKSUMS: checksums_of(contents)}


def _write(home: Home, target: Path, contents: dict[str, bytes], files: list[Path]) -> None:
    try:
        with replacing_outside(target) as draft:
            draft.touch(mode=0o600)  # The archive is not redacted.
            with tarfile.open(draft, "w", dereference=True) as tar:
                for name, content in contents.items():
                    member = tarfile.TarInfo(name)
                    member.size, member.mtime, member.mode = len(content), int(time.time()), 0o600
                    tar.addfile(member, io.BytesIO(content))
                for path in progress.through("Copying", files, len(files)):
                    tar.add(path, path.relative_to(home.root).as_posix())
    except OSError as error:  # The target is seldom on the store's disk, which would otherwise get the blame.
        raise HarvestError(f"Cannot write {target}, so no backup was made: {error}.") from error
