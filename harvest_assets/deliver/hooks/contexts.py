"""What a session or subagent has been given since its context was last emptied.

The plug-in's hooks and those of `connect` run side by side, and a run may hold the ledger for minutes. So this is a
small database of its own, which only hooks write. It holds hashes, and can be deleted at any time.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import transaction

_WAIT_SECONDS = 2
_SCHEMA = """
PRAGMA foreign_keys = ON;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS contexts (
    context TEXT PRIMARY KEY,
    used TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    restarted_by TEXT,
    summary TEXT NOT NULL DEFAULT '',
    owed_rulebook INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS given (
    context TEXT REFERENCES contexts ON DELETE CASCADE, text TEXT, PRIMARY KEY (context, text)
) WITHOUT ROWID;
"""


@dataclass(frozen=True)
class Context:
    _db: sqlite3.Connection
    _key: str

    def holds(self, text: str) -> bool:
        found = self._db.execute("SELECT 1 FROM given WHERE context = ? AND text = ?", (self._key, stable_id(text)))
        return found.fetchone() is not None

    def claim(self, texts: Sequence[str]) -> set[str]:
        """Claims the texts, and returns those that it did not hold.

        Of two hooks that claim the same at once, one gets them all.
        """
        if not texts:
            return set()
        with transaction(self._db):
            insert = "INSERT OR IGNORE INTO given VALUES (?, ?)"
            return {text for text in texts if self._db.execute(insert, (self._key, stable_id(text))).rowcount}

    def restart(self, caller: str) -> None:
        """Notes that the context was emptied. The same news from a second caller is that of the other set of hooks."""
        with transaction(self._db):
            is_echo = self._get("restarted_by") not in (None, caller)
            self._set("restarted_by", None if is_echo else caller)
            if not is_echo:
                self.empty()

    def empty(self) -> None:
        """The next hook that can add text then gives the rulebook."""
        with transaction(self._db):
            self._db.execute("DELETE FROM given WHERE context = ?", (self._key,))
            self._set("owed_rulebook", 1)

    def follow(self, summary: str) -> None:
        """A new summary has replaced the conversation."""
        if summary != self._get("summary"):
            with transaction(self._db):
                if summary and summary != self._get("summary"):
                    self.empty()
                self._set("summary", summary)

    def take_debt(self) -> bool:
        """Whether the rulebook is owed, which from now on is the caller's to give."""
        clear = "UPDATE contexts SET owed_rulebook = 0 WHERE context = ? AND owed_rulebook"
        return bool(self._get("owed_rulebook") and self._db.execute(clear, (self._key,)).rowcount)

    def _get(self, column: str) -> object:
        return self._db.execute(f"SELECT {column} FROM contexts WHERE context = ?", (self._key,)).fetchone()[0]

    def _set(self, column: str, value: object) -> None:
        self._db.execute(f"UPDATE contexts SET {column} = ? WHERE context = ?", (value, self._key))


@contextmanager
def open_context(home: Home, session_id: str, subagent_id: str) -> Iterator[Context]:
    """Where nothing can be stored, as on a full disk, it starts empty: a lesson twice is better than none."""
    path, key = home.root / "contexts.sqlite", stable_id(session_id, subagent_id)
    try:
        db = _opened(path, key)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            path.unlink(missing_ok=True)
        db = _opened(":memory:", key)
    with closing(db):
        yield Context(db, key)


def _opened(path: Path | str, key: str) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None)
    db.executescript(_SCHEMA)
    with transaction(db):
        db.execute("DELETE FROM contexts WHERE used < datetime('now', '-30 days')")
        db.execute("INSERT INTO contexts (context) VALUES (?) ON CONFLICT DO UPDATE SET used = excluded.used", (key,))
    return db
