"""What the store has archived since a backup may be the only copy by now, so a restore keeps it."""

import shutil
import sqlite3
from contextlib import closing, suppress
from typing import Any

from harvest_assets.ingest.manifest import generations_of
from harvest_assets.store.archive import Generation, delete_archived
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, connect_ledger, open_ledger, transaction
from harvest_assets.store.ledger_check import garbled_column
from harvest_assets.store.ledger_damage import is_out_of_reach
from harvest_assets.store.phrases import counted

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
                kept += _carry(home, staged, restored, key, saved.get(key, []))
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
    """By their files, which outlast the ledger. In the order of their arrival, as far as times tell it."""
    keys = []
    for path in sorted(home.archive_files(), key=lambda path: path.stat().st_mtime_ns):
        saved = staged.archive / path.relative_to(home.archive)
        if not saved.exists() or saved.stat().st_size != path.stat().st_size:
            keys.append(path.parent.name)
    return list(dict.fromkeys(keys))


def _carry(home: Home, staged: Home, restored: Ledger, key: str, saved: list[Generation]) -> bool:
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
