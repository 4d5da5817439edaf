"""OpenCode: every session in one SQLite database, in `~/.local/share/opencode/`."""

import json
import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from harvest_assets.sources.databases import read_only
from harvest_assets.sources.events import (
    Event,
    Outcome,
    Record,
    SessionFacts,
    Speaker,
    ToolCall,
    Turn,
    TurnKind,
    Usage,
)
from harvest_assets.sources.jsonl import json_value
from harvest_assets.sources.protocol import Identity, Reader, Source, StoredSession
from harvest_assets.sources.reading import new_type
from harvest_assets.sources.speech import labels_of
from harvest_assets.sources.turn_maker import patched_files, result_of
from harvest_assets.sources.values import (
    count_of,
    describe_call,
    integer_of,
    mapping_of,
    parse_time,
    string_of,
    text_of,
    texts_of,
)
from harvest_assets.store.archive import UnreadableError
from harvest_assets.store.ids import stable_id

# Turns the rows of one OpenCode session into turns, tool calls and usage.

_BOOKKEEPING = frozenset({
    "step-start", "step-finish", "reasoning", "snapshot", "patch", "file", "agent", "retry", "compaction", "subtask",
    "idle", "system", "skill", "agent-switched", "model-switched",
})  # fmt: skip
_SHELLS = ("bash", "shell")
_WRITERS = ("write", "edit", "multiedit")
_OWN_COMMAND = "The following tool was executed by the user"
_REJECTED = ("The user rejected permission", "The user dismissed this question")
_FEEDBACK = "with the following feedback: "
_ABORTED = ("MessageAbortedError", "aborted")
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*+)"', re.DOTALL)


class OpenCodeReader(Reader):
    """A fork gives its copies new ids but keeps their times, so keys are made of times and words."""

    def __init__(self, identity: Identity) -> None:
        self._subagent = identity.subagent
        self._headless = False
        self._message: dict[str, Any] = {}  # The one whose parts come next.
        self._ts: datetime | None = None
        self._prompt_key = ""
        self._texts = 0
        self._own_command = False  # The next call is one that the person ran.

    def feed(self, record: Record) -> Iterable[Event]:
        kind, data = record.data["type"], record.data["data"]
        if kind == "part":
            return self._part(record, data)
        self._message, self._texts = data, 0
        self._ts = parse_time(mapping_of(data.get("time")).get("created") or record.data["time_created"])
        match data["role"] if kind == "message" else kind:
            case "session":
                return self._header(data)
            case "user":
                return self._prompt(
                    record, text_of(mapping_of(data.get("metadata")).get("displayText") or data.get("text"))
                )
            case "assistant":
                return self._reply(record, data)
            case "shell":
                return self._ran(record, data["command"])
            case "synthetic":
                return self._say(record, "harness", "notice", text_of(data.get("text")))
            case "compaction":
                return self._say(record, "harness", "compaction", text_of(data.get("summary")))
            case other:
                return () if other in _BOOKKEEPING else [new_type(record)]

    def _header(self, session: dict[str, Any]) -> Iterator[Event]:
        # `opencode run` forbids questions, as nobody is there to answer them.
        rules = json_value(session.get("permission"))
        rules = [mapping_of(rule) for rule in rules] if isinstance(rules, list) else []
        self._headless = any((rule.get("permission"), rule.get("action")) == ("question", "deny") for rule in rules)
        version, title = string_of(session.get("version")), string_of(session.get("title"))
        yield SessionFacts(agent_version=version, title=title, headless=self._headless)

    def _key(self, *parts: object) -> str:
        return stable_id(self._prompt_key, self._ts, *parts)

    def _say(self, record: Record, speaker: Speaker, kind: TurnKind, text: str, key: str = "") -> list[Turn]:
        if speaker == "human" and self._subagent:
            speaker, kind = "harness", "delegation"
        self._texts += 1  # A reply's text grows while it streams, so its key holds its number instead.
        turn = Turn(key or self._key(self._texts), record.place, speaker, kind, text.strip(), self._ts)
        return [turn] if turn.text else []

    def _prompt(self, record: Record, text: str) -> list[Turn]:
        if not text.strip():
            return []
        self._own_command, self._prompt_key = False, stable_id(self._ts, text)
        if self._headless and (quoted := _QUOTED.fullmatch(text)):  # As `opencode run` writes an argument with spaces.
            text = quoted[1].replace('\\"', '"')
        return self._say(record, "human", "prompt", text, self._prompt_key)

    def _ran(self, record: Record, command: str) -> list[Turn]:
        return [Turn(self._key(command), record.place, "harness", "shell", command.strip(), self._ts, "shell")]

    def _reply(self, record: Record, message: dict[str, Any]) -> Iterator[Event]:
        model = string_of(message.get("modelID") or mapping_of(message.get("model")).get("id"))
        tokens = mapping_of(message.get("tokens"))
        cache = mapping_of(tokens.get("cache"))
        output = count_of(tokens.get("output")) + count_of(tokens.get("reasoning"))
        counts = (count_of(tokens.get("input")), output, count_of(cache.get("read")), count_of(cache.get("write")))
        yield SessionFacts(model=model)
        if any(counts):
            yield Usage(self._key("usage"), model, self._ts, *counts)
        for block in message.get("content") or ():
            yield from self._part(record, block)
        if error := mapping_of(message.get("error")):
            name = error.get("name") or error.get("type")
            if name in _ABORTED:
                yield from self._say(
                    record, "harness", "interruption", "[Turn interrupted by user]", self._key("error")
                )
            else:
                text = text_of(mapping_of(error.get("data", error)).get("message") or name)
                yield from self._say(record, "harness", "error", text, self._key("error"))

    def _part(self, record: Record, part: dict[str, Any]) -> Iterable[Event]:
        if part["type"] == "tool":
            return self._tool(record, part)
        if part["type"] != "text":
            return () if part["type"] in _BOOKKEEPING else [new_type(record, "part")]
        text = text_of(part["text"])
        if self._message.get("role") != "user":
            if self._message.get("summary") is True:
                return self._say(record, "harness", "compaction", text)
            return self._say(record, "assistant", "message", text)
        if text == _OWN_COMMAND:
            self._own_command = True
            return ()
        if part.get("synthetic") or part.get("ignored"):
            return self._say(record, "harness", "notice", text)
        return self._prompt(record, text)

    def _tool(self, record: Record, part: dict[str, Any]) -> Iterator[Event]:
        tool, state = string_of(part.get("tool") or part.get("name")) or "unknown", part["state"]
        arguments, times = mapping_of(state.get("input")), mapping_of(state.get("time") or part.get("time"))
        command = string_of(arguments.get("command")) if tool in _SHELLS else None
        if command and self._own_command:
            self._own_command = False
            yield from self._ran(record, command)
            return
        if state.get("status") in ("pending", "streaming"):  # Its arguments are still being written.
            return
        key = self._key(part.get("callID") or part.get("id"))
        call = ToolCall(key, tool, command=command, ts=parse_time(times.get("start") or times.get("ran")) or self._ts)
        call.cwd = string_of(arguments.get("workdir") or mapping_of(self._message.get("path")).get("cwd"))
        path = string_of(arguments.get("filePath") or arguments.get("path"))
        call.reads = [path] if path and tool == "read" else []
        call.writes = [path] if path and tool in _WRITERS else patched_files(text_of(arguments.get("patchText")))
        yield Turn(key, record.place, "assistant", "tool_call", command or describe_call(tool, arguments), call.ts)
        if state.get("status") in ("completed", "error"):
            yield from self._result(record, call, state, parse_time(times.get("end") or times.get("completed")))
        yield call

    def _result(self, record: Record, call: ToolCall, state: dict[str, Any], ts: datetime | None) -> Iterator[Turn]:
        error, details = state.get("error"), mapping_of(state.get("metadata"))
        output = text_of(mapping_of(error).get("message") or error or state.get("output") or state.get("content"))
        outcome: Outcome = "ok" if state["status"] == "completed" else "failed"
        typed: list[tuple[TurnKind, str]] = []
        if outcome == "failed" and output.startswith(_REJECTED):
            output, _, feedback = output.partition(_FEEDBACK)
            outcome, typed = "rejected", [("rejection", feedback)]
        elif outcome == "failed" and output == "Tool execution aborted":
            outcome = "cancelled"
        result = result_of(record, call, output, outcome, integer_of(details.get("exit")) if call.command else None, ts)
        if call.tool == "question":
            labels = [
                label for asked in mapping_of(state.get("input")).get("questions") or () for label in labels_of(asked)
            ]
            answers = [answer for given in details.get("answers") or () for answer in texts_of(given)]
            typed += [("answer", answer) for answer in answers if answer not in labels]
            result.action = "choice" if set(answers) & set(labels) else None
        yield result
        for number, (kind, words) in enumerate(typed):
            if words.strip():  # The person answers a subagent's questions too.
                yield Turn(f"{result.key}.{number}", record.place, "human", kind, words.strip(), ts)


# Lists the sessions in OpenCode's database, and writes one out as JSON lines, a row to a line.
#
# Version 1 keeps a session in `session`, `message` and `part`, and version 2 in `session_v2` and `session_message`.
# An upgraded database has both. It also holds credentials, which is why it is never archived whole.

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
