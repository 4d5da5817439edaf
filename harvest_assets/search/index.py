"""The full-text index of the sessions: one SQLite file, which can always be built again from the lake."""

import re
import sqlite3
from collections.abc import Callable, Iterator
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


# Turns a question into the phrases to look for. Whatever is typed stays text, and is never query syntax.

LONGEST_QUERY = 2000
_MOST_IN_PHRASE = 8
# Chinese, Japanese and Thai have no spaces, so the index takes each character as a word, with a GAP on either side.
UNSPACED = "\u0e01-\u0e5b\u3041-\u30ff\u3400-\u9fff"
GAP = "\x1f"
_WORD = re.compile(rf"(?:[^\W_{UNSPACED}]|[\u0300-\u036f])+")
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_CONTRACTION = re.compile(r"(?<=\w)['’](?:s|t|d|m|re|ve|ll)\b")
_FILLER = """
a about after again all also am an and any are aren as at be because been before being but by can could couldn did
didn do does doesn doing don for from get got had has have he her here his how i if in into is isn it its just let me
my no not of ok okay on or our out please she should so some than that the their them then there these they this those
to up us was wasn we were what when where which who why will with would yeah yes you your
ago earlier last previously remember solve solved stuff thing things time
"""
FILLER = frozenset(_FILLER.split())  # Grammar, and the words in which one asks about the past.


def phrases_in(query: str) -> list[str]:
    """Each word that tells something, and each compound such as `--no-verify` whole. Filler only if it is all."""
    if len(query) > LONGEST_QUERY:
        raise HarvestError(f"A search may have {LONGEST_QUERY:,} characters, and this one has {len(query):,}.")
    phrases = list(dict.fromkeys(_phrases(_CONTRACTION.sub("", query.lower()))))
    return [phrase for phrase in phrases if phrase not in FILLER] or phrases


def telling_words(text: str) -> list[str]:
    """The words to search for, without filler and numbers.

    In a script without spaces, two characters count as a word.
    """
    words = _WORD.findall(_CONTRACTION.sub("", text.lower()))
    pairs = [run[at : at + 2] for run in _UNSPACED_RUN.findall(text) for at in range(0, len(run), 2)]
    return [word for word in words if len(word) > 1 and word not in FILLER and not word.isdigit()] + pairs


def quoted(phrase: str) -> str:
    """Quotes a phrase for FTS5. A phrase has only letters, digits and spaces, so it cannot leave its quotes."""
    return f'"{phrase}"'


def with_gaps(text: str) -> str:
    if text.isascii():
        return text
    return _UNSPACED_RUN.sub(lambda run: GAP + GAP.join(run[0]) + GAP, text)


def _phrases(query: str) -> Iterator[str]:
    for typed in query.split():
        words = _WORD.findall(typed)
        if len(words) > 1:
            yield " ".join(words[-_MOST_IN_PHRASE:])
            words = [word for word in words if not word.isdigit()]  # The 168 of an address means nothing alone.
        yield from words
    for run in _UNSPACED_RUN.findall(query):
        yield from (" ".join(run[at : at + 2]) for at in range(max(len(run) - 1, 1)))
