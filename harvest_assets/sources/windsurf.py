"""Windsurf: one step per line with no ids or times, rewritten whole by a hook, in `~/.windsurf/transcripts/`."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from harvest_assets.sources.events import Event, Outcome, Record
from harvest_assets.sources.protocol import Identity, Reader, Source
from harvest_assets.sources.reading import new_type
from harvest_assets.sources.turn_maker import TurnMaker, result_of
from harvest_assets.sources.values import integer_of, mapping_of, string_of, text_of

_TOOLS = frozenset({
    "run_command", "code_action", "view_file", "find", "grep_search", "list_directory", "list_resources",
})  # fmt: skip
_RESULT_FIELDS = frozenset({"output", "exit_code", "user_rejected", "acknowledgement_type", "total_results"})
_OUTCOMES: dict[object, Outcome] = {"done": "ok", "error": "failed"}


class WindsurfSource(Source):
    name = "windsurf"
    version = 2

    def roots(self, home: Path, env: Mapping[str, str]) -> list[Path]:
        return [home / ".windsurf" / "transcripts"]

    def discover(self, root: Path) -> Iterable[Path]:
        return root.glob("*.jsonl")

    def identify(self, path: Path, head: Iterator[Record]) -> Identity | None:
        identity = None
        for _, data in head:
            if isinstance(kind := data.get("type"), str) and "status" in data and isinstance(data.get(kind), dict):
                identity = Identity(path.stem, cwd=string_of(mapping_of(data.get("run_command")).get("cwd")))
                if identity.cwd:
                    break
        return identity

    def reader(self, identity: Identity) -> Reader:
        return WindsurfReader(identity)


class WindsurfReader(Reader):
    def __init__(self, identity: Identity) -> None:
        self._turns = TurnMaker(identity)

    def feed(self, record: Record) -> Iterable[Event]:
        kind = record.data["type"]
        step = record.data[kind]
        if kind == "user_input":
            return self._turns.say(record, "human", "prompt", step["user_response"])
        if kind == "planner_response":
            return self._turns.say(record, "assistant", "message", text_of(step.get("response")))
        return self._tool(record, kind, step) if kind in _TOOLS else [new_type(record, "step")]

    def _tool(self, record: Record, tool: str, step: dict[str, Any]) -> Iterator[Event]:
        arguments = {name: value for name, value in step.items() if name not in _RESULT_FIELDS}
        turn, call = self._turns.call(record, tool, arguments, string_of(step.get("command")))
        call.cwd = string_of(step.get("cwd"))
        if path := string_of(step.get("path")):
            call.reads, call.writes = [path] if tool == "view_file" else [], [path] if tool == "code_action" else []
        yield turn
        rejected = step.get("user_rejected") or step.get("acknowledgement_type") == "ACKNOWLEDGEMENT_TYPE_REJECT"
        outcome: Outcome | None = "rejected" if rejected else _OUTCOMES.get(record.data.get("status"))
        if outcome:
            output = text_of(step.get("output") or step.get("content"))
            yield result_of(record, call, output, outcome, integer_of(step.get("exit_code")))
        yield call
