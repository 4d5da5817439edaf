"""Swaps a checked backup in. After a crash, whichever process opens the ledger next finishes the swap."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from harvest_assets.store.atomic import write_if_changed
from harvest_assets.store.home import Home


def swap_in(home: Home, staged: Home) -> None:
    staged.archive.mkdir(exist_ok=True)  # Its absence will mean that it has been moved.
    with home.publish_lock():
        staged.root.rename(_waiting(home).root)
        finish_swap(home)


def finish_swap(home: Home) -> None:
    """Every step can be repeated after a crash."""
    if not (staged := _waiting(home)).root.exists():
        return
    with home.publish_lock(), tempfile.TemporaryDirectory(prefix=".scratch-", dir=home.root) as discarded:
        if not staged.root.exists():
            return  # Another process finished it meanwhile.
        home.lineage.unlink(missing_ok=True)
        if staged.archive.exists():
            for replaced in filter(Path.exists, (home.lake, home.root / "digests", home.archive)):
                shutil.rmtree(replaced)
            staged.archive.rename(home.archive)
        if staged.config.exists():
            write_if_changed(home.config, staged.config.read_bytes())
        _replace_ledger(staged, home)
        staged.root.rename(Path(discarded, staged.root.name))


def _waiting(home: Home) -> Home:
    return Home(home.root / "restoring")


def _replace_ledger(staged: Home, home: Home) -> None:
    try:
        _copy_ledger(staged, home)
    except sqlite3.OperationalError:
        raise  # Locked, or the disk is full: the ledger is sound.
    except sqlite3.DatabaseError:
        for damaged in home.root.glob(f"{home.ledger.name}*"):
            damaged.unlink()
        _copy_ledger(staged, home)


def _copy_ledger(staged: Home, home: Home) -> None:
    # Through SQLite, not as a file: the daemon may have the ledger open.
    with closing(sqlite3.connect(staged.ledger)) as restored, closing(sqlite3.connect(home.ledger, timeout=60)) as live:
        restored.backup(live)
        live.execute("PRAGMA journal_mode = WAL")
