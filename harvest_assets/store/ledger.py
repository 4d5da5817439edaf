"""The SQLite ledger: everything that cannot be rebuilt, apart from the archive."""

import sqlite3
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger_damage import RESTORE_ADVICE, cannot_write
from harvest_assets.store.locks import hold
from harvest_assets.store.restoring import finish_swap

Ledger = sqlite3.Connection
MIGRATIONS = {int(path.name[:4]): path for path in sorted((Path(__file__).parent / "migrations").glob("*.sql"))}
_BUSY_SECONDS = 120


class NewerStoreError(HarvestError):
    pass


class LostLedgerError(HarvestError):
    pass


@contextmanager
def open_ledger(home: Home) -> Iterator[Ledger]:
    """A connection in autocommit mode whose rows are `sqlite3.Row`. Group writes with `transaction`."""
    home.create()
    finish_swap(home)
    with closing(connect_ledger(home, create=True)) as ledger:
        if _version(home, ledger) < max(MIGRATIONS):
            _migrate(home, ledger)
        # Without secure_delete, forgotten text would stay in the file's free pages.
        ledger.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
        yield ledger


def connect_ledger(home: Home, timeout: float = _BUSY_SECONDS, create: bool = False) -> Ledger:
    """The file as it is, with no upgrade. On a full or read-only disk it can still be read."""
    try:
        return _connect(home, "mode=rwc" if create else "mode=rw", timeout)
    except sqlite3.OperationalError as error:
        if not (cannot_write(error) and home.ledger.exists()):
            raise
    # Even a reader writes the index of the log. Without locks it keeps that in memory, and nobody can write meanwhile.
    if Path(f"{home.ledger}-wal").exists():
        unlocked = "win32-none" if sys.platform == "win32" else "unix-none"
        return _connect(home, f"mode=ro&vfs={unlocked}", timeout, "PRAGMA locking_mode = EXCLUSIVE")
    return _connect(home, "immutable=1", timeout)


def _connect(home: Home, options: str, timeout: float, *pragmas: str) -> Ledger:
    address = f"{home.ledger.absolute().as_uri()}?{options}"
    with ExitStack() as on_failure:
        ledger = on_failure.enter_context(closing(sqlite3.connect(address, timeout, isolation_level=None, uri=True)))
        for pragma in (*pragmas, "PRAGMA user_version"):  # Only a first read opens the log.
            ledger.execute(pragma).fetchall()
        on_failure.pop_all()
    ledger.row_factory = sqlite3.Row
    return ledger


@contextmanager
def transaction(ledger: Ledger) -> Iterator[None]:
    """Takes the write lock at once. Inside another transaction, it joins that one."""
    if ledger.in_transaction:
        yield
        return
    ledger.execute("BEGIN IMMEDIATE")
    with ledger:
        yield


def _version(home: Home, ledger: Ledger) -> int:
    version: int = ledger.execute("PRAGMA user_version").fetchone()[0]
    if version > max(MIGRATIONS):
        raise NewerStoreError(f"{home.root} was written by a newer Harvest and was left untouched. Upgrade Harvest.")
    return version


def _migrate(home: Home, ledger: Ledger) -> None:
    with hold(home.lock_path("migrate")):
        current = _version(home, ledger)
        steps = [path.read_text("utf-8") for number, path in MIGRATIONS.items() if number > current]
        if not steps:
            return
        if not current and any(home.archive_files()):
            on_a_worker = "On a cluster's worker that is right: run this on the host. " * home.archive.is_symlink()
            raise LostLedgerError(
                f"{home.ledger} is missing or empty, but the archive holds transcripts. {on_a_worker}"
                f"To start anew, move the files of {home.archive} away. {RESTORE_ADVICE}"
            )
        if current:
            with closing(sqlite3.connect(home.root / f"ledger.before-upgrade-{current}.sqlite")) as copy:
                ledger.backup(copy)
        ledger.execute("PRAGMA journal_mode = WAL")
        ledger.executescript(f"BEGIN IMMEDIATE; {' '.join(steps)}; PRAGMA user_version = {max(MIGRATIONS)}; COMMIT")
