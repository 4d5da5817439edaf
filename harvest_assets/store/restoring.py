"""Swaps a checked backup in. After a crash, whichever process opens the ledger next finishes the swap."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from harvest_assets.store import unfinished
from harvest_assets.store.atomic import write_if_changed
from harvest_assets.store.home import Home
from harvest_assets.store.ledger_damage import is_out_of_reach

_NOT_CLEARED = "not-cleared"  # Once this file is gone, what the store's archive holds is the backup's.


def swap_in(home: Home, staged: Home) -> None:
    (staged.root / _NOT_CLEARED).touch()
    with home.publish_lock():
        staged.root.rename(_waiting(home).root)
        finish_swap(home)


def finish_swap(home: Home) -> None:
    """Every step can be repeated after a crash."""
    if not (staged := _waiting(home)).root.exists():
        return
    with home.publish_lock(), home.scratch() as discarded:
        if not staged.root.exists():
            return  # Another process finished it meanwhile.
        unfinished.begin(home, unfinished.RESTORING)
        home.lineage.unlink(missing_ok=True)
        if (marker := staged.root / _NOT_CLEARED).exists():
            for path in replaced_paths(home):
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
            marker.unlink()
        for path in list(staged.archive_files()):
            target = home.archive / path.relative_to(staged.archive)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, target)
        for path in filter(Path.is_file, staged.drafts.rglob("*")):
            if not (target := home.drafts / path.relative_to(staged.drafts)).exists():  # The store's may be newer.
                write_if_changed(target, path.read_bytes())
        if staged.config.exists():
            write_if_changed(home.config, staged.config.read_bytes())
        _replace_ledger(staged, home)
        staged.root.rename(Path(discarded, staged.root.name))


def replaced_paths(home: Home) -> list[Path]:
    """What a restore deletes. The folders themselves stay: on a cluster they link to another file system."""
    return [*home.archive.glob("[0-9a-f][0-9a-f]"), *home.lake.glob("*"), *home.daily_digests(), *home.search_files()]


def _waiting(home: Home) -> Home:
    return Home(home.root / "restoring")


def _replace_ledger(staged: Home, home: Home) -> None:
    try:
        _copy_ledger(staged, home)
    except sqlite3.DatabaseError as error:
        if is_out_of_reach(error):
            raise
        for suffix in ("-wal", "-shm", "-journal", ""):
            Path(f"{home.ledger}{suffix}").unlink(missing_ok=True)
        _copy_ledger(staged, home)


def _copy_ledger(staged: Home, home: Home) -> None:
    # Through SQLite, not as a file: the daemon may have the ledger open.
    with closing(sqlite3.connect(staged.ledger)) as restored, closing(sqlite3.connect(home.ledger, timeout=60)) as live:
        restored.backup(live)
        live.execute("PRAGMA journal_mode = WAL")
