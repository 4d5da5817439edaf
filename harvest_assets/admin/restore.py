"""Restores a backup: unpacks it aside, checks it, carries over what happened since, and swaps it in."""

import lzma
import os
import re
import shutil
import sqlite3
import tarfile
import zlib
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harvest_assets.admin.backup import SAVED_FROM, match_checksums
from harvest_assets.admin.forget import forget
from harvest_assets.deliver.exports import upkeep
from harvest_assets.deliver.lifecycle import make_exports_due
from harvest_assets.ingest.archive_damage import note_damage, thought_sound
from harvest_assets.ingest.manifest import generations_of
from harvest_assets.ingest.session_ids import transcripts_of_project
from harvest_assets.store.archive import Generation, copy_if_sound, delete_archived
from harvest_assets.store.config_file import merge_settings, set_value
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import (
    Ledger,
    LostLedgerError,
    NewerStoreError,
    connect_ledger,
    open_ledger,
    transaction,
)
from harvest_assets.store.ledger_check import garbled_column, garbled_value
from harvest_assets.store.ledger_damage import RESTORE_ADVICE, is_out_of_reach
from harvest_assets.store.phrases import counted
from harvest_assets.store.restoring import replaced_paths, swap_in
from harvest_assets.store.settings.sections import ArchiveSettings
from harvest_assets.store.tracking import INTAKE_DUE, Tracking

# A backup cannot undo a `forget`, consent withdrawn, money spent, or what Harvest has written outside the store.

_FORGOTTEN = (
    "INSERT OR IGNORE INTO main.forgotten_sessions SELECT * FROM live.forgotten_sessions",
    "INSERT OR IGNORE INTO main.forgotten_projects SELECT * FROM live.forgotten_projects",
    "INSERT OR REPLACE INTO main.forgotten_turns SELECT * FROM live.forgotten_turns",
)
# A store in use knows what was removed since. A new one does not.
_TRACKED = (
    "DELETE FROM main.tracked WHERE included AND :in_use",
    "INSERT OR REPLACE INTO main.tracked SELECT * FROM live.tracked",
)
_WRITTEN_OUTSIDE = (
    "DELETE FROM main.connected_files WHERE :in_use",
    "DELETE FROM main.exports WHERE :in_use",
    "INSERT OR REPLACE INTO main.connected_files SELECT * FROM live.connected_files",
    "INSERT OR REPLACE INTO main.exports SELECT * FROM live.exports",
    "INSERT OR REPLACE INTO main.exported_files SELECT * FROM live.exported_files",
)
# Drafts stay, and `forget` must still find them.
_DRAFTED = ("INSERT OR IGNORE INTO main.digest_sources SELECT * FROM live.digest_sources WHERE instr(file, '/')",)
# They get new ids, since the backup may be of another store.
_SPENT = (
    """
    INSERT INTO main.model_calls
    SELECT NULL, started_at, day, purpose, project, extractor, model, billing, usd, settled,
           input_tokens, output_tokens, web_searches
    FROM live.model_calls WHERE started_at NOT IN (SELECT started_at FROM main.model_calls) ORDER BY call_id
    """,
)
_PROTECTIONS = ("redaction.patterns", "models.skip_projects", "models.skip_sessions")


def keep_later_choices(home: Home, staged: Home, in_use: bool) -> list[str]:
    """Carries them from the store into the unpacked backup. Returns remarks for the user."""
    remarks = []
    if in_use and staged.config.exists() and not home.config.exists():
        remarks.append("This store had no settings, so it takes the backup's. See: harvest config list")
    elif kept := merge_settings(home, staged, _PROTECTIONS, fill_in=not in_use):
        remarks.append(f"This store's own settings stay, where the backup has others: {', '.join(kept)}.")
    with open_ledger(staged) as restored:
        forgotten_before, tracked_before = _forgotten_projects(restored), _tracked(restored)
        # Each on its own, so that one damaged table does not cost the others.
        tombstones = [_carry(home, staged, (statement,), in_use) for statement in _FORGOTTEN]
        carried = {"forgot": all(tombstones)}
        _forget_again(staged, restored, _forgotten_projects(restored) - forgotten_before)
        # After forgetting, which untracks a project that the user may have tracked again.
        for what, statements in {"untracked": _TRACKED, "spent": _SPENT, "exported": _WRITTEN_OUTSIDE}.items():
            carried[what] = _carry(home, staged, statements, in_use)
        if any(home.drafts.glob("*")) and not _carry(home, staged, _DRAFTED, in_use):
            remarks.append(f"`forget` may miss the drafts in {home.drafts}: their sources were lost.")
        make_exports_due(restored)
        if tracked_before - _tracked(restored):
            remarks.append("Tracking stays as this store has it, not as the backup does. See: harvest projects")
    if unknown := [what for what, is_carried in carried.items() if not is_carried]:
        remarks.append(
            f"The damaged ledger could not tell what you {' or '.join(unknown)} since the backup: that may be undone."
        )
    return remarks


def _carry(home: Home, staged: Home, statements: tuple[str, ...], in_use: bool) -> bool:
    """A damaged ledger gives what it can. A locked one, or a full disk, must stop the restore."""
    try:
        # On a connection of its own: while the live ledger is attached, its damage or its locks would stop any write.
        with open_ledger(staged) as restored:
            restored.execute("ATTACH ? AS live", (str(home.ledger),))
            if not restored.execute("PRAGMA live.user_version").fetchone()[0]:
                return False
            with transaction(restored):
                for statement in statements:
                    restored.execute(statement, {"in_use": in_use})
                if damage := garbled_value(restored, set(re.findall(r"main\.(\w+)", " ".join(statements)))):
                    raise sqlite3.DatabaseError(damage)
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        if is_out_of_reach(error):
            raise
        return False
    return True


def _tracked(ledger: Ledger) -> set[tuple[str, str]]:
    return {(rule.path, rule.agent) for rule in Tracking(ledger).rules if rule.included}


def _forgotten_projects(ledger: Ledger) -> set[tuple[str, str]]:
    return set(map(tuple, ledger.execute("SELECT path, forgotten_at FROM forgotten_projects")))


def _forget_again(staged: Home, restored: Ledger, projects: set[tuple[str, str]]) -> None:
    for project, at in sorted(projects):
        forget(staged, restored, transcripts_of_project(restored, project), project, at)
    revived = restored.execute("SELECT t.* FROM transcripts t JOIN forgotten_sessions USING (session_id)").fetchall()
    if revived:
        forget(staged, restored, revived)


# What the store has archived since a backup may be the only copy by now, so a restore keeps it.

Row = dict[str, Any]
_IS_FORGOTTEN = "SELECT 1 FROM forgotten_sessions WHERE session_id = ?"


class _Garbled(sqlite3.DatabaseError):
    pass


def keep_later_transcripts(home: Home, staged: Home) -> list[str]:
    """Carries them from the store into the unpacked backup. Returns remarks for the user."""
    kept, undescribed = 0, list[str]()
    with open_ledger(staged) as restored:
        saved = generations_of(restored)
        for key in _longer_in_store(home, staged):
            try:
                kept += _carry_rows(home, staged, restored, key, saved.get(key, []))
            except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                if is_out_of_reach(error) and home.ledger.exists():
                    raise
                undescribed.append(key)
    remarks = [f"Kept {counted(kept, 'transcript')} that came or grew after the backup."] if kept else []
    for key in undescribed:
        home.set_aside.mkdir(exist_ok=True)
        for path in home.archive.glob(f"{key[:2]}/{key}/*.zst"):
            shutil.copyfile(path, home.set_aside / f"{key}.{path.stem}.jsonl.zst")
    if undescribed:
        remarks.append(
            f"Damage hides what {counted(len(undescribed), 'later transcript')} were, so their bytes are set aside. "
            f"If their agent has deleted them, run: harvest import {home.set_aside}. Then delete that folder."
        )
    return remarks


def _longer_in_store(home: Home, staged: Home) -> list[str]:
    """The transcripts that are longer in the store than in the backup, judged by their files, which outlast the ledger.

    In the order of their arrival, as far as times tell it.
    """
    keys = []
    for path in sorted(home.archive_files(), key=lambda path: path.stat().st_mtime_ns):
        saved = staged.archive / path.relative_to(home.archive)
        if not saved.exists() or saved.stat().st_size != path.stat().st_size:
            keys.append(path.parent.name)
    return list(dict.fromkeys(keys))


def _carry_rows(home: Home, staged: Home, restored: Ledger, key: str, saved: list[Generation]) -> bool:
    with closing(connect_ledger(home)) as live:
        rows = {table: _rows(live, table, "transcript_id", key) for table in ("transcripts", "generations", "files")}
        if not rows["transcripts"]:
            return False  # Left by a kill, while it was being archived or removed.
        [transcript] = rows["transcripts"]
        with suppress(_Garbled):
            rows["folders"] = _rows(live, "folders", "cwd", transcript["cwd"])
    generations = [Generation(*row.values()) for row in rows["generations"]]
    is_longer = sum(each.length for each in generations) > sum(each.length for each in saved)
    if not is_longer or restored.execute(_IS_FORGOTTEN, (transcript["session_id"],)).fetchone():
        return False
    if any(generation.is_damaged(home) for generation in generations):
        raise _Garbled
    earlier = restored.execute("SELECT position FROM transcripts WHERE transcript_id = ?", (key,)).fetchone()
    transcript["position"] = earlier and earlier[0]
    with transaction(restored):
        for table in ("files", "transcripts"):
            restored.execute(f"DELETE FROM {table} WHERE transcript_id = ?", (key,))
        for table, held in rows.items():
            columns = [name for (name,) in restored.execute("SELECT name FROM pragma_table_info(?)", (table,))]
            values = ", ".join(f":{name}" for name in columns)
            restored.executemany(f"INSERT OR REPLACE INTO {table} ({', '.join(columns)}) VALUES ({values})", held)
    delete_archived(staged, key)
    for generation in generations:
        generation.path(staged).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(generation.path(home), generation.path(staged))
    return True


def _rows(live: Ledger, table: str, column: str, value: str) -> list[Row]:
    rows = list(map(dict, live.execute(f"SELECT * FROM {table} WHERE {column} = ? ORDER BY rowid", (value,))))
    if any(map(garbled_column, rows)):
        raise _Garbled
    return rows


# What a backup knows of files outside the store may not hold here. Each function returns remarks for the user.

_ORIGINALS = "SELECT path FROM transcripts t LEFT JOIN files USING (transcript_id) WHERE NOT t.imported"


def drop_foreign_exports(home: Home, staged: Home) -> list[str]:
    """Drops the exports of another machine, and those that the store which was backed up still writes."""
    with open_ledger(staged) as ledger:
        first = Home(Path(SAVED_FROM.get(ledger) or home.root))
        taken = _exported_paths(first) if first != home else []
        left = upkeep.give_up(ledger, (path for (path,) in taken))
        absent = [export for export in upkeep.exports_in(ledger) if not os.path.lexists(export.path)]
        for export in absent:
            upkeep.remove(staged, ledger, export)
    remarks = [f"The export to {each.path} is not on this machine. Set it up again if you want it." for each in absent]
    if left:
        remarks.append(f"The exports stay with {first.root}. To keep them current from here, set them up again.")
    return remarks


def spare_absent_transcripts(staged: Home) -> list[str]:
    if not ArchiveSettings.load(staged).mirror_deletions:
        return []
    with open_ledger(staged) as ledger:
        if all(path and os.path.lexists(path) for (path,) in ledger.execute(_ORIGINALS).fetchall()):
            return []
    set_value(staged, "archive.mirror_deletions", "false")
    return ["archive.mirror_deletions is now off: it would drop the transcripts whose files are not here."]


def _exported_paths(store: Home) -> list[tuple[str]]:
    try:
        with closing(sqlite3.connect(f"{store.ledger.as_uri()}?mode=ro", uri=True)) as ledger:
            return ledger.execute("SELECT path FROM exports").fetchall()
    except sqlite3.DatabaseError:
        return []  # A store that is gone or damaged writes nothing.


# Unpacks a backup aside, checks it, and swaps it in.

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
            INTAKE_DUE.set(ledger, "a restored store is not yet rebuilt")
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
