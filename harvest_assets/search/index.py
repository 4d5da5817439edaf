"""The full-text index of the sessions: one SQLite file, which can always be built again from the lake."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.unfinished import FORGETTING, cut_off

Index = sqlite3.Connection
T = TypeVar("T")

VERSION = 1  # Raise it when the schema, what is indexed or the titles change: an index of another is built anew.
TOKENIZER = "porter unicode61 remove_diacritics 2"
# The columns of `turns` that hold text, and how much a word counts in each. A turn fills one of them.
PARTS = {"prompt": 2.0, "answer": 1.0, "command": 0.7, "error": 1.0, "call": 0.3, "delegation": 0.5}
# A turn's rowid is its transcript's number and then its own, so a match is filtered and grouped without a look-up.
TURN_BITS = 26
SCHEMA = f"""
CREATE TABLE IF NOT EXISTS state (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS sessions (
    session_id TEXT PRIMARY KEY, project TEXT, agent TEXT, title TEXT, started REAL, ended REAL
);
CREATE TABLE IF NOT EXISTS transcripts (
    number INTEGER PRIMARY KEY, transcript_id TEXT UNIQUE, session_id TEXT, subagent INT, fingerprint TEXT, title TEXT
);
CREATE VIRTUAL TABLE IF NOT EXISTS turns USING fts5(
    {", ".join(PARTS)}, turn_id UNINDEXED, at UNINDEXED, digest UNINDEXED, tokenize = '{TOKENIZER}'
);
"""
_BUSY_SECONDS = 120
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class OutdatedIndexError(Exception):
    """It is missing, damaged or of another version."""


def with_index(home: Home, use: Callable[[Index], T]) -> T:
    """Calls `use` with a connection in autocommit mode."""
    home.create()
    if reason := cut_off(home, FORGETTING):
        raise HarvestError(reason)
    try:
        with closing(sqlite3.connect(home.search_index, timeout=_BUSY_SECONDS, isolation_level=None)) as index:
            return use(index)
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in _DAMAGED:
            raise OutdatedIndexError from error
        if code == sqlite3.SQLITE_FULL:
            raise
        raise HarvestError(f"Cannot use {home.search_index}: {error}. It is safe to delete, and is rebuilt.") from error


def version_of(index: Index) -> int:
    """0 until its first build is complete."""
    version: int = index.execute("PRAGMA user_version").fetchone()[0]
    return version


def delete_index(home: Home) -> None:
    for path in home.search_files():
        path.unlink(missing_ok=True)


def rowids(number: int) -> tuple[int, int]:
    """The first and last that the turns of a transcript can have."""
    return number << TURN_BITS, ((number + 1) << TURN_BITS) - 1
