"""Tells a damaged ledger from a sound one that cannot be used just now."""

import errno
import sqlite3
from contextlib import closing
from pathlib import Path

RESTORE_ADVICE = "To go back to a backup, run: harvest restore FILE --replace. That keeps the later transcripts."


def damage_in(ledger: sqlite3.Connection) -> str | None:
    verdict: str = ledger.execute("PRAGMA quick_check(1)").fetchone()[0]
    return None if verdict == "ok" else " ".join(verdict.split())


def is_out_of_reach(error: BaseException) -> bool:
    """Locked, read-only or on a failing or full disk. A garbled schema has the same class, and the generic code."""
    return isinstance(error, sqlite3.OperationalError) and _code(error) != sqlite3.SQLITE_ERROR


def cannot_write(error: BaseException) -> bool:
    """The disk is full or read-only, by the system's word or by SQLite's."""
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES)
    return _code(error) in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL)


def shows_damage(error: sqlite3.Error) -> bool:
    """Whether the error shows damage beyond doubt: other errors may be Harvest's own mistake."""
    return _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or str(error) == "unsupported file format"


def _code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF


def is_sound(path: Path) -> bool:
    """Whether a SQLite file is undamaged. One that is only out of reach counts as sound."""
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True)) as database:
            return damage_in(database) is None
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        return is_out_of_reach(error)
