"""Antigravity: numbered steps in `~/.gemini/antigravity*/brain/<id>/`, with two indexes that name their projects."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from harvest_assets.sources.databases import read_only
from harvest_assets.sources.events import Event, Outcome, Record, SessionFacts, Skipped, ToolCall, Turn, TurnKind
from harvest_assets.sources.history import HISTORY_FILE, HistoryReader, history_owner
from harvest_assets.sources.jsonl import json_value, read_records
from harvest_assets.sources.protocol import Identity, Reader, Source
from harvest_assets.sources.reading import new_type
from harvest_assets.sources.turn_maker import TurnMaker, complete
from harvest_assets.sources.values import (
    inside_tag,
    integer_of,
    mapping_of,
    parse_time,
    string_of,
    text_of,
    without_tag,
)
from harvest_assets.store.archive import state_of

_SUMMARIES_FILE = "conversation_summaries.db"
_SUMMARIES = "SELECT conversation_id, workspace_uris, nesting_depth, parent_conversation_id FROM conversation_summaries"
_MODEL = re.compile(r"`Model Selection` from .{1,100}? to (.{1,100}?)\.(?:\s|$)")
_EXIT_CODE = re.compile(r"The command (?:failed with exit code: (-?\d{1,10})|completed successfully)")
_TIMES = re.compile(r"\A(?:(?:Created|Completed) At: \S+\s+)+")
# A checkpoint is written even in a session of one turn, so it is no compaction.
_SYSTEM_STEPS: dict[object, TurnKind | None] = {
    "ERROR_MESSAGE": "error",
    "SYSTEM_MESSAGE": "notice",
    "CHECKPOINT": "notice",
    "EPHEMERAL_MESSAGE": None,
    "CONVERSATION_HISTORY": None,
}
_OUTCOMES: dict[object, Outcome] = {"DONE": "ok", "ERROR": "failed", "CANCELED": "cancelled"}


@dataclass
class _Conversation:
    cwd: str | None = None
    subagent: bool = False
    parent: str | None = None


class AntigravitySource(Source):
    name = "antigravity"
    version = 2

    def roots(self, home: Path, env: Mapping[str, str]) -> list[Path]:
        return [home / ".gemini" / "antigravity-cli", home / ".gemini" / "antigravity"]

    def discover(self, root: Path) -> Iterable[Path]:
        for logs in root.glob("brain/*/.system_generated/logs"):
            yield full if (full := logs / "transcript_full.jsonl").exists() else logs / "transcript.jsonl"
        yield from root.glob(HISTORY_FILE)

    def indexes(self, root: Path) -> list[Path]:
        return [root / HISTORY_FILE, root / _SUMMARIES_FILE, root / f"{_SUMMARIES_FILE}-wal"]

    def identify(self, path: Path, head: Iterator[Record]) -> Identity | None:
        first = next((record for record in head if "source" in record.data and "type" in record.data), None)
        if first is None or path.parent.parent.name != ".system_generated":
            return None
        folder = path.parents[2]
        root = folder.parent.parent
        indexed = _conversations(root, state_of(self.indexes(root)))
        # A command's folder is only a hint, so it is not taken while an index may yet name the workspace.
        known = indexed.get(folder.name) or _Conversation(None if indexed else _command_folder(chain([first], head)))
        return Identity(
            folder.name,
            cwd=known.cwd,
            started_at=parse_time(first.data.get("created_at")),
            subagent=known.subagent,
            parent_session_id=known.parent,
        )

    def is_shared(self, path: Path) -> bool:
        return path.name == HISTORY_FILE

    def owner(self, path: Path, record: Record | Skipped, previous: Identity | None) -> Identity | None:
        return history_owner(record, "conversationId", "workspace")

    def reader(self, identity: Identity) -> Reader:
        return HistoryReader(identity) if identity.stand_in else AntigravityReader(identity)


@lru_cache(maxsize=2)
def _conversations(root: Path, state: str) -> dict[str, _Conversation]:
    """`state` only keys the cache."""
    known = _summaries(root / _SUMMARIES_FILE)
    with suppress(FileNotFoundError), (root / HISTORY_FILE).open("rb") as stream:
        for record in read_records(stream):
            if isinstance(record, Record) and (key := string_of(record.data.get("conversationId"))):
                conversation = known.setdefault(key, _Conversation())
                conversation.cwd = conversation.cwd or string_of(record.data.get("workspace"))
    for conversation in known.values():
        if not conversation.cwd and conversation.parent in known:
            conversation.cwd = known[conversation.parent].cwd
    return known


def _summaries(path: Path) -> dict[str, _Conversation]:
    if not path.exists():
        return {}
    # A fault stops the reading: without this file, a subagent's orders would pass for the person's words.
    with read_only(path) as db:
        rows = db.execute(_SUMMARIES).fetchall()
    return {
        key: _Conversation(_first_folder(_decoded(uris)), bool(depth or parent), string_of(parent))
        for key, uris, depth, parent in rows
    }


def _first_folder(uris: object) -> str | None:
    return string_of(uris[0]) if isinstance(uris, list) and uris else None


def _command_folder(records: Iterable[Record]) -> str | None:
    folders = (string_of(_arguments(call).get("Cwd")) for _, data in records for call in _tool_calls(data))
    return next((folder for folder in folders if folder and ".gemini" not in folder), None)


def _tool_calls(step: dict[str, Any]) -> list[dict[str, Any]]:
    return [mapping_of(call) for call in calls] if isinstance(calls := step.get("tool_calls"), list) else []


def _arguments(call: dict[str, Any]) -> dict[str, Any]:
    return {name: _decoded(value) for name, value in mapping_of(call.get("args")).items()}


def _decoded(value: object) -> object:
    """Strings and lists are JSON-encoded once more. A bare `false` is left alone: it may be the command."""
    decoded = json_value(value) if isinstance(value, str) and value.startswith(('"', "[")) else None
    return value if decoded is None else decoded


_Result = tuple[Turn, Outcome, int | None]


class AntigravityReader(Reader):
    """Calls and results are paired by order alone, and steps are written out of order, so pairing waits for the end."""

    def __init__(self, identity: Identity) -> None:
        self._turns = TurnMaker(identity)
        self._index = 0
        self._to_pair: list[tuple[int, list[ToolCall] | _Result]] = []

    def feed(self, record: Record) -> Iterable[Event]:
        step = record.data
        index = integer_of(step.get("step_index"))
        self._index = self._index if index is None else index
        ts, text = parse_time(step.get("created_at")), text_of(step.get("content"))
        # The short and the full transcript share these keys. An undone step's index is used again, at a later time.
        key = "" if index is None else f"{index}@{ts}"
        match step.get("source"), step.get("type"):
            case "USER_EXPLICIT", "USER_INPUT":
                return self._prompt(record, step["content"], ts, key)
            case "MODEL", "PLANNER_RESPONSE":
                return self._reply(record, text, ts, key)
            case "MODEL", str(kind):
                return self._result(record, _TIMES.sub("", text) or kind, ts, key)
            case "SYSTEM", kind if kind in _SYSTEM_STEPS:
                said = _SYSTEM_STEPS[kind]
                return self._turns.say(record, "harness", said, text, ts, key) if said else ()
        return [new_type(record, "step")]

    def finish(self) -> Iterator[Event]:
        waiting: deque[ToolCall] = deque()
        for _, item in sorted(self._to_pair, key=lambda entry: entry[0]):
            if isinstance(item, list):
                yield from waiting
                waiting = deque(item)
            elif waiting:
                complete(waiting[0], *item)
                yield waiting.popleft()
        yield from waiting

    def _prompt(self, record: Record, text: str, ts: datetime | None, key: str) -> Iterator[Event]:
        if model := _MODEL.search(inside_tag(text, "USER_SETTINGS_CHANGE") or ""):
            yield SessionFacts(model=model[1])
        request = inside_tag(text, "USER_REQUEST")
        if request is None:  # Its closing tag was truncated, or it never had one.
            request = without_tag(without_tag(text, "ADDITIONAL_METADATA"), "USER_SETTINGS_CHANGE")
        yield from self._turns.say(record, "human", "prompt", request.removeprefix("<USER_REQUEST>"), ts, key)

    def _reply(self, record: Record, text: str, ts: datetime | None, key: str) -> Iterator[Event]:
        yield from self._turns.say(record, "assistant", "message", text, ts, key)
        calls = []
        for number, used in enumerate(_tool_calls(record.data)):
            tool, arguments = string_of(used.get("name")) or "unknown", _arguments(used)
            command = string_of(arguments.get("CommandLine"))
            turn, call = self._turns.call(record, tool, arguments, command, ts, key and f"{key}.{number}")
            call.cwd = string_of(arguments.get("Cwd"))
            call.reads = [path] if (path := string_of(arguments.get("AbsolutePath"))) else []
            call.writes = [path] if (path := string_of(arguments.get("TargetFile"))) else []
            calls.append(call)
            yield turn
        self._to_pair.append((self._index, calls))

    def _result(self, record: Record, text: str, ts: datetime | None, key: str) -> list[Turn]:
        status = _EXIT_CODE.search(text) if record.data["type"] == "RUN_COMMAND" else None
        outcome = _OUTCOMES.get(record.data.get("status"), "unknown")
        turns = self._turns.say(record, "tool", "tool_result", text, ts, key)
        self._to_pair += [(self._index, (turn, outcome, int(status[1] or 0) if status else None)) for turn in turns]
        return turns
