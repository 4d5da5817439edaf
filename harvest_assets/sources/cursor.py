"""Cursor: messages with no ids, tool results or working folder, in `~/.cursor/projects/<slug>/`."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from harvest_assets.sources.events import Event, Record
from harvest_assets.sources.protocol import Identity, Reader, Source
from harvest_assets.sources.reading import new_type
from harvest_assets.sources.turn_maker import TurnMaker
from harvest_assets.sources.values import inside_tag, mapping_of, parse_time, string_of, text_of

_TRANSCRIPTS = "agent-transcripts"
_SHELLS = ("Shell", "Bash")
_WRITERS = ("Write", "StrReplace", "Edit", "Delete")


class CursorSource(Source):
    name = "cursor"
    version = 2

    def roots(self, home: Path, env: Mapping[str, str]) -> list[Path]:
        return [home / ".cursor" / "projects"]

    def discover(self, root: Path) -> Iterable[Path]:
        return root.glob(f"*/{_TRANSCRIPTS}/**/*.jsonl")

    def identify(self, path: Path, head: Iterator[Record]) -> Identity | None:
        first = next((data for _, data in head if data.get("role") in ("user", "assistant")), None)
        if first is None:
            return None
        started_at = _time_of(text_of(mapping_of(first.get("message")).get("content")))
        # The slug cannot be reversed: `a-b` is both `/a/b` and `/a-b`.
        slug = next((folder.parent.name for folder in path.parents if folder.name == _TRANSCRIPTS), None)
        if path.parent.name == "subagents":
            return Identity(path.parent.parent.name, path.stem, started_at=started_at, subagent=True, workspace=slug)
        return Identity(path.stem, started_at=started_at, workspace=slug)

    def reader(self, identity: Identity) -> Reader:
        return CursorReader(identity)


def _time_of(message: str) -> datetime | None:
    """Newer versions put the local time, to the minute, before each prompt."""
    return parse_time(inside_tag(message.partition("<user_query>")[0], "timestamp"))


class CursorReader(Reader):
    def __init__(self, identity: Identity) -> None:
        self._turns = TurnMaker(identity)

    def feed(self, record: Record) -> Iterator[Event]:
        data = record.data
        if data.get("role") == "user":
            text = text_of(data["message"]["content"])
            query = inside_tag(text, "user_query")
            for turn in self._turns.say(record, "human", "prompt", text if query is None else query):
                turn.ts = _time_of(text)  # After its key is made, which stores hold without a time.
                yield turn
        elif data.get("role") == "assistant":
            content = data["message"]["content"]
            yield from self._turns.say(record, "assistant", "message", text_of(content).replace("[REDACTED]", ""))
            for block in map(mapping_of, content if isinstance(content, list) else ()):
                if block.get("type") == "tool_use":
                    yield from self._call(record, block)
        elif data.get("type") != "turn_ended":
            yield new_type(record)

    def _call(self, record: Record, block: dict[str, Any]) -> Iterable[Event]:
        tool, arguments = string_of(block.get("name")) or "unknown", mapping_of(block.get("input"))
        command = string_of(arguments.get("command")) if tool in _SHELLS else None
        turn, call = self._turns.call(record, tool, arguments, command)
        if path := string_of(arguments.get("path")):
            call.reads, call.writes = [path] if tool == "Read" else [], [path] if tool in _WRITERS else []
        return turn, call
