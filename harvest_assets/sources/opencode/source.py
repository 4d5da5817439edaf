"""Lists the sessions in OpenCode's database, and writes one out as JSON lines, a row to a line.

Version 1 keeps a session in `session`, `message` and `part`, and version 2 in `session_v2` and `session_message`.
An upgraded database has both. It also holds credentials, which is why it is never archived whole.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from harvest_assets.sources.databases import read_only
from harvest_assets.sources.opencode.reader import OpenCodeReader
from harvest_assets.sources.protocol import Identity, Reader, Source, StoredSession
from harvest_assets.sources.values import parse_time, string_of
from harvest_assets.store.archive import UnreadableError

_SESSION_TABLES = ("session", "session_v2")  # The later one wins.
_ROW_TABLES = ("message", "part", "session_message")
# Only fields that seldom change, so that a session which has grown continues its archived copy.
_HEADER = ("id", "parent_id", "directory", "title", "version", "permission", "time_created")

# A prompt's `summary` is the diff of all that followed it, and is rewritten at every step.
_MESSAGES = """
SELECT id, time_created,
    CAST(CASE WHEN json_valid(data) THEN json_remove(data, '$.summary.diffs') ELSE data END AS BLOB)
FROM message WHERE session_id = ? ORDER BY time_created, id
"""
_PARTS = "SELECT id, time_created, CAST(data AS BLOB) FROM part WHERE message_id = ? ORDER BY id"
_V2_PROMPT = "SELECT 1 FROM session_message WHERE session_id = ? AND type = 'user'"
_V2_MESSAGES = (
    "SELECT type, id, time_created, CAST(data AS BLOB) FROM session_message WHERE session_id = ? ORDER BY seq"
)


class OpenCodeSource(Source):
    name = "opencode"
    version = 1

    def roots(self, home: Path, env: Mapping[str, str]) -> list[Path]:
        return [Path(env.get("XDG_DATA_HOME") or home / ".local" / "share") / "opencode"]

    def discover(self, root: Path) -> Iterable[Path]:
        return root.glob("opencode*.db")  # Each release channel has its own.

    def indexes(self, root: Path) -> list[Path]:
        # While OpenCode runs, only the log changes.
        return sorted(root.glob("opencode*.db-wal"))

    def reader(self, identity: Identity) -> Reader:
        return OpenCodeReader(identity)

    def is_database(self, path: Path) -> bool:
        return path.suffix == ".db"

    def sessions_in(self, path: Path) -> Iterator[StoredSession]:
        with read_only(path) as db:
            tables = _tables(db)
            if tables and tables.isdisjoint(_SESSION_TABLES):
                raise UnreadableError("it has no table of sessions")
            changes: dict[str, list[tuple[int, int]]] = {}
            for table in filter(tables.__contains__, _ROW_TABLES):
                for key, rows, last in db.execute(
                    f"SELECT session_id, count(*), max(time_updated) FROM {table} GROUP BY 1"
                ):
                    changes.setdefault(key, []).append((last, rows))
            sessions = {
                row["id"]: row
                for table in _SESSION_TABLES
                if table in tables
                for row in db.execute(f"SELECT * FROM {table}")
            }
        for key, row in sessions.items():
            if key in changes:
                parent = string_of(row["parent_id"])
                identity = Identity(
                    key,
                    cwd=string_of(row["directory"]),
                    started_at=parse_time(row["time_created"]),
                    subagent=bool(parent),
                    parent_session_id=parent,
                )
                yield StoredSession(identity, f"{row['time_updated']} {changes[key]}", parse_time(max(changes[key])[0]))

    def lines_of(self, path: Path, identity: Identity) -> Iterator[bytes]:
        key = (identity.session_id,)
        with read_only(path) as db:
            tables = _tables(db)
            found = [
                row
                for table in _SESSION_TABLES
                if table in tables
                for row in db.execute(f"SELECT * FROM {table} WHERE id = ?", key)
            ]
            if not found:
                raise UnreadableError("the session was deleted while it was read")
            header = {name: value for name, value in dict(found[-1]).items() if name in _HEADER}
            yield _line(
                "session", identity.session_id, header["time_created"], json.dumps(header, default=str).encode()
            )
            if "session_message" in tables and ("message" not in tables or db.execute(_V2_PROMPT, key).fetchone()):
                yield from (_line(*row) for row in db.execute(_V2_MESSAGES, key))
                return
            for message in db.execute(_MESSAGES, key):
                yield _line("message", *message)
                yield from (_line("part", *part) for part in db.execute(_PARTS, (message["id"],)))


def _tables(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


def _line(kind: str, key: str, created: int, data: bytes | None) -> bytes:
    """The row's JSON goes in unparsed, so a damaged row costs only its own line."""
    fields = json.dumps({"type": kind, "id": key, "time_created": created}, default=str).encode()
    return b'%b, "data": %b}\n' % (fields[:-1], (data or b"null").replace(b"\n", b" "))
