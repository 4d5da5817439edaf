"""LingTai: one log of events for an agent's whole life, in `<project>/.lingtai/<agent>/logs/`."""

import json
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path

from harvest_assets.sources.events import Event, Record, SessionFacts, Skipped, ToolCall, TurnKind, Usage
from harvest_assets.sources.jsonl import read_records
from harvest_assets.sources.protocol import Identity, Reader, Source
from harvest_assets.sources.turn_maker import TurnMaker, result_of
from harvest_assets.sources.values import count_of, integer_of, mapping_of, parse_time, string_of, text_of
from harvest_assets.store.ids import stable_id

_MOLT = "psyche_molt"
_FAILURES = ("aed_attempt", "aed_exhausted", "aed_timeout", "aed_transient_retry", "aed_transient_exhausted")
# A new day's session starts at one of these, never between a call and its result, and never for a mere heartbeat.
_OPENERS = ("mail_received", "text_input", "llm_call", "diary", *_FAILURES)


class LingTaiSource(Source):
    name = "lingtai"
    version = 1
    unattended = True

    def roots(self, home: Path, env: Mapping[str, str]) -> list[Path]:
        registry = home / ".lingtai-tui" / "registry.jsonl"
        try:
            with registry.open("rb") as stream:
                listed = [item.data.get("path") for item in read_records(stream) if isinstance(item, Record)]
        except OSError:
            listed = []
        projects = [Path(path) for path in map(string_of, listed) if path]
        return [registry.parent, *(root for project in projects for root in self.project_roots(project))]

    def project_roots(self, project: Path) -> list[Path]:
        return [project / ".lingtai"]

    def discover(self, root: Path) -> Iterable[Path]:
        return root.glob("*/logs/events.jsonl")

    def is_shared(self, path: Path) -> bool:
        return path.suffix == ".jsonl"

    def owner(self, path: Path, record: Record | Skipped, previous: Identity | None) -> Identity | None:
        """A session ends at a molt, and with its UTC day: an agent may live for months without molting."""
        event = record.data if isinstance(record, Record) else {}
        kind, time = event.get("type"), parse_time(event.get("ts"))
        if previous and previous.started_at:
            if not time or not (kind == _MOLT or (kind in _OPENERS and time.date() > previous.started_at.date())):
                return previous
        elif not time or not kind:
            raise ValueError("not an event")
        store = next((folder for folder in path.parents if folder.name == ".lingtai"), None)
        agent = path.parent.parent.name
        session_id = f"{agent}-{time:%Y%m%d}-{stable_id(agent, time.isoformat(), length=8)}"
        return Identity(session_id, cwd=str(store.parent) if store else None, started_at=time)

    def reader(self, identity: Identity) -> Reader:
        return LingTaiReader(identity)


class LingTaiReader(Reader):
    """The kernel logs some two hundred kinds of bookkeeping, so an event with a type and a time is never unknown."""

    def __init__(self, identity: Identity) -> None:
        self._turns, self._session = TurnMaker(identity), identity.session_id
        self._open_calls: dict[str, ToolCall] = {}
        self._model: str | None = None
        self._last_reply = ""

    def feed(self, record: Record) -> Iterable[Event]:
        data, ts = record.data, parse_time(record.data["ts"])
        match kind := data["type"]:
            case "mail_received":
                self._last_reply = ""
                if (data.get("sender_address") or data["address"]) == "human":
                    return self._turns.say(record, "human", "prompt", data["message"], ts)
                return self._turns.say(record, "harness", "delegation", data["message"], ts)
            case "diary":
                return self._turns.say(record, "assistant", "message", data["text"], ts)
            case "mail_sent" | "email_sent" if (reply := text_of(data.get("message"))) != self._last_reply:
                self._last_reply = reply  # Both events may carry it, and one per recipient.
                return self._turns.say(record, "assistant", "message", reply, ts)
            case "tool_call" | "tool_result":
                return self._tool(record, ts)
            case "llm_call":
                self._model = string_of(data.get("model"))
                return [SessionFacts(agent_version=string_of(data.get("kernel_version")), model=self._model)]
            case "llm_response":
                sent, cached, output = (count_of(data.get(f"{n}_tokens")) for n in ("input", "cached", "output"))
                return [Usage(f"{self._session}:{data['ts']}", self._model, ts, max(sent - cached, 0), output, cached)]
        if said := _harness_kind(kind, data.get("error")):
            detail = text_of(data.get("error") or data.get("text"))
            return self._turns.say(record, "harness", said, f"{kind}: {detail}" if detail else kind, ts)
        return ()

    def finish(self) -> Iterable[Event]:
        return self._open_calls.values()

    def _tool(self, record: Record, ts: datetime | None) -> Iterator[Event]:
        data, call_id = record.data, str(record.data.get("tool_call_id"))
        call = self._open_calls.pop(call_id, None)
        if call and data["type"] == "tool_call":
            yield call
        if not call or data["type"] == "tool_call":  # A result repeats its call, which may lie before the molt.
            tool, outer = string_of(data["tool_name"]) or "unknown", mapping_of(data.get("tool_args"))
            arguments = mapping_of(outer.get("input")) or outer
            command = string_of(arguments.get("command")) if tool in ("bash", "shell") else None
            turn, call = self._turns.call(record, tool, arguments, command, ts)
            if path := string_of(arguments.get("file_path")):
                action = outer.get("action", tool)
                call.reads, call.writes = (
                    [path] if action == "read" else [],
                    [path] if action in ("write", "edit") else [],
                )
            yield turn
        if data["type"] == "tool_call":
            self._open_calls[call_id] = call
            return
        exit_code = integer_of(mapping_of(data.get("result")).get("exit_code"))
        failed = data.get("status") == "error"
        yield result_of(record, call, _output(data.get("result")), "failed" if failed else "ok", exit_code, ts)
        yield call


def _harness_kind(kind: str, error: object) -> TurnKind | None:
    if kind in _FAILURES or (kind.endswith(("_error", "_failed")) and error and not kind.startswith("tool_")):
        return "error"
    return "compaction" if kind == _MOLT else "notice" if kind == "text_input" else None


def _output(result: object) -> str:
    fields = mapping_of(result)
    text = text_of([fields.get(name) for name in ("stdout", "stderr", "message", "content")]) or text_of(result)
    return text or json.dumps(result, ensure_ascii=False)
