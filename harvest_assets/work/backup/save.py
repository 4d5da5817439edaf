"""Writes a backup."""

import hashlib
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

from harvest_assets.store import progress
from harvest_assets.store.atomic import replacing
from harvest_assets.store.config_file import check_values
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, open_ledger, set_state
from harvest_assets.store.ledger_damage import RESTORE_ADVICE, damage_in
from harvest_assets.work.archive_damage import note_damage
from harvest_assets.work.backup.checksums import write_checksums
from harvest_assets.work.heads import stored_name
from harvest_assets.work.manifest import generations_of

SAVED_FROM = "saved_from"


def back_up(home: Home, target: Path) -> tuple[int, list[Path]]:
    """Returns how many transcripts it holds, and the archive files that were damaged or missing in the store."""
    if target.exists():
        raise HarvestError(f"{target} exists already. Choose another name.")
    with home.run_lock(), home.scratch() as folder, open_ledger(home) as ledger:
        if damage := damage_in(ledger):
            raise HarvestError(f"{home.ledger} is damaged ({damage}), so no backup was made. {RESTORE_ADVICE}")
        check_values(home)  # A backup with bad settings could not be restored.
        damaged = note_damage(home, ledger, read_all=True)  # The ledger notes them, so `restore` expects them.
        members = {path.name: path for path in _snapshot(home, ledger, Home(Path(folder)))}
        generations = generations_of(ledger)
        unreadable = {generation for generation in damaged if not _is_readable(generation.path(home))}
        files = [each.path(home) for held in generations.values() for each in held if each not in unreadable]
        members |= {path.relative_to(home.root).as_posix(): path for path in files}
        _write(target, {name: path for name, path in members.items() if path.exists()})
    return len(generations), [generation.path(home) for generation in damaged]


def _is_readable(path: Path) -> bool:
    """One bad sector must not cost the whole backup."""
    try:
        with path.open("rb") as file:
            hashlib.file_digest(file, "sha256")
    except OSError:
        return False
    return True


def _snapshot(home: Home, ledger: Ledger, snapshot: Home) -> list[Path]:
    """Of the files that may change while the run lock is held."""
    with closing(sqlite3.connect(snapshot.ledger, isolation_level=None)) as copy:
        ledger.backup(copy)
        set_state(copy, SAVED_FROM, stored_name(home.root))
    if home.config.exists():
        shutil.copyfile(home.config, snapshot.config)
    return [snapshot.ledger, snapshot.config, write_checksums(snapshot)]


def _write(target: Path, members: dict[str, Path]) -> None:
    try:
        with replacing(target) as draft:
            draft.touch(mode=0o600)  # The archive is not redacted.
            with tarfile.open(draft, "w", dereference=True) as tar:
                for name, path in progress.through("Copying", members.items(), len(members)):
                    tar.add(path, name)
    except OSError as error:  # The target is seldom on the store's disk, which would otherwise get the blame.
        raise HarvestError(f"Cannot write {target}, so no backup was made: {error}.") from error
