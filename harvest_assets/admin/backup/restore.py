"""Unpacks a backup aside, checks it, and swaps it in."""

import lzma
import sqlite3
import tarfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from harvest_assets.admin.backup.checksums import match_checksums
from harvest_assets.admin.backup.later_choices import keep_later_choices
from harvest_assets.admin.backup.later_transcripts import keep_later_transcripts
from harvest_assets.admin.backup.outside_files import drop_foreign_exports, spare_absent_transcripts
from harvest_assets.ingest.archive_damage import note_damage, thought_sound
from harvest_assets.ingest.manifest import generations_of
from harvest_assets.store.archive import copy_if_sound
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import LostLedgerError, NewerStoreError, open_ledger, set_state
from harvest_assets.store.ledger_damage import RESTORE_ADVICE
from harvest_assets.store.phrases import counted
from harvest_assets.store.restoring import replaced_paths, swap_in
from harvest_assets.store.tracking import INTAKE_DUE

_HAS_BEEN_USED = """
SELECT EXISTS (SELECT 1 FROM transcripts) OR EXISTS (SELECT 1 FROM learnings)
    OR EXISTS (SELECT 1 FROM forgotten_sessions) OR EXISTS (SELECT 1 FROM forgotten_projects)
"""
_NOT_WHOLE = (tarfile.TarError, EOFError, OSError, zlib.error, lzma.LZMAError, sqlite3.DatabaseError)


@dataclass(frozen=True)
class Restored:
    transcripts: int
    remarks: list[str]  # Where the store is not as the backup has it, or as the user last left it.


def restore(home: Home, source: Path, replace: bool) -> Restored:
    """The caller runs the graph next, which rebuilds the rest."""
    with home.run_lock(), home.scratch() as folder:
        in_use = _is_in_use(home)
        if (in_use or replaced_paths(home)) and not replace:
            raise HarvestError(
                f"{home.root} is in use, and restoring would discard its later decisions. {RESTORE_ADVICE}"
            )
        _unpack(source, staged := Home(Path(folder, "backup")))
        remarks = _check_archive(home, source, staged, in_use)
        remarks += [] if in_use else drop_foreign_exports(home, staged)
        remarks += keep_later_choices(home, staged, in_use)
        remarks += keep_later_transcripts(home, staged)  # After forgetting again, which these came later than.
        remarks += _unrestored_drafts(home, staged, source)
        remarks += spare_absent_transcripts(staged)
        with open_ledger(staged) as ledger:
            set_state(ledger, INTAKE_DUE, "a restored store is not yet rebuilt")
            transcripts = len(generations_of(ledger))
        swap_in(home, staged)
    return Restored(transcripts, remarks)


def _unrestored_drafts(home: Home, staged: Home, source: Path) -> list[str]:
    """The store's draft wins, though it may be one written anew where the backup has the user's edits."""
    names = sorted(path.relative_to(staged.drafts) for path in staged.drafts.rglob("*") if path.is_file())
    differing = [
        name.as_posix()
        for name in names
        if (own := home.drafts / name).is_file() and own.read_bytes() != (staged.drafts / name).read_bytes()
    ]
    if not differing:
        return []
    return [f"This store's own drafts stay, where the tar file {source} has other words: {', '.join(differing)}."]


def _is_in_use(home: Home) -> bool:
    try:
        with open_ledger(home) as ledger:
            return bool(ledger.execute(_HAS_BEEN_USED).fetchone()[0])
    except (sqlite3.DatabaseError, LostLedgerError, UnicodeDecodeError):
        return True  # A damaged ledger is what backups are for.


def _unpack(source: Path, staged: Home) -> None:
    try:
        with tarfile.open(source) as tar:
            tar.extractall(staged.root, filter="data")
        if not (staged.ledger.is_file() and match_checksums(staged)):
            raise tarfile.TarError("its ledger, settings or drafts are missing or damaged")
        with open_ledger(staged) as ledger:
            held = thought_sound(ledger)
        if missing := sum(generation.is_lost(staged) for generation in held):
            raise tarfile.TarError(f"{missing} of its {len(held)} archive files are missing")
    except NewerStoreError as error:
        raise HarvestError(f"{source} was written by a newer Harvest. Upgrade Harvest to restore it.") from error
    except _NOT_WHOLE as error:
        if isinstance(error, OSError) and error.errno:  # The system's own. Those of gzip and bzip2 have no number.
            raise
        cause = str(error).partition(":\n")[0]  # tarfile goes on to list each compression that it tried.
        raise HarvestError(f"{source} is not a whole Harvest backup ({cause}). Nothing was changed.") from error


def _check_archive(home: Home, source: Path, staged: Home, in_use: bool) -> list[str]:
    """The store's own files mend the backup's. One that has rotted may be the only copy, so a new store takes it."""
    with open_ledger(staged) as ledger:
        saved_sound = set(thought_sound(ledger))
        for generation in note_damage(staged, ledger, read_all=True):
            copy_if_sound(home, staged, generation)
        damaged = note_damage(staged, ledger)
    if in_use and (rotten := saved_sound.intersection(damaged)):
        raise HarvestError(
            f"{source} has {counted(len(rotten), 'damaged archive file')}. Nothing was changed. "
            "To get the rest of it, restore it into a new store."
        )
    lacking = f"The backup has {counted(len(damaged), 'archive file')} damaged or missing. See: harvest doctor"
    return [lacking] if damaged else []
