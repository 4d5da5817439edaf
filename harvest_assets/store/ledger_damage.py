"""Tells a damaged ledger from a sound one that cannot be used just now."""

import sqlite3

RESTORE_ADVICE = (
    "To go back to a backup, run: harvest restore FILE --replace. Copy the store's archive folder first, "
    "since that discards later transcripts, even those that their agent has deleted."
)


def damage_in(ledger: sqlite3.Connection) -> str | None:
    verdict: str = ledger.execute("PRAGMA quick_check(1)").fetchone()[0]
    return None if verdict == "ok" else " ".join(verdict.split())


def is_out_of_reach(error: BaseException) -> bool:
    """Locked, read-only or on a failing or full disk. A garbled schema has the same class, and the generic code."""
    return isinstance(error, sqlite3.OperationalError) and _code(error) != sqlite3.SQLITE_ERROR


def shows_damage(error: sqlite3.Error) -> bool:
    """Beyond doubt: other errors may be Harvest's own mistake."""
    return _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or str(error) == "unsupported file format"


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
