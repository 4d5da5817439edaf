"""Copilot CLI: one event per line, in `~/.copilot/session-state/<id>/events.jsonl`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from harvest_assets.sources.events import (
    Event,
    Outcome,
    Place,
    Record,
    SessionFacts,
    Speaker,
    ToolCall,
    Turn,
    TurnKind,
    Usage,
)
from harvest_assets.sources.protocol import Identity, Reader, Source
from harvest_assets.sources.reading import new_type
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

# Families of events that tell of the session, and hold neither the person's words nor a call of their own.
_BOOKKEEPING = (
    "session.", "subagent.", "hook.", "permission.", "skill.", "mcp.", "system.", "tool_search.", "external_tool.",
    "assistant.turn_", "assistant.reasoning", "assistant.fusion_",
)  # fmt: skip
_SHELLS = ("bash", "powershell", "local_shell")
_WRITERS = ("create", "edit", "str_replace")
_EXIT_NOTE = re.compile(r"\n?<(?:shellId: \S{1,100} completed|exited) with exit code (-?\d{1,10})>\s*\Z")
_HEADLESS = "You are running in non-interactive mode"
_PICKED, _WRITTEN = "User selected: ", "User responded: "


class CopilotSource(Source):
    name = "copilot"
    version = 1

    def roots(self, home: Path, env: Mapping[str, str]) -> list[Path]:
        return [Path(env.get("COPILOT_HOME") or home / ".copilot") / "session-state"]

    def discover(self, root: Path) -> Iterable[Path]:
        yield from root.glob("*/events.jsonl")
        yield from root.glob("*.jsonl")  # As early versions kept them.

    def identify(self, path: Path, head: Iterator[Record]) -> Identity | None:
        identity = None
        for _, event in head:
            data = mapping_of(event.get("data"))
            if event.get("type") == "session.start" and identity is None:
                context = mapping_of(data.get("context"))
                identity = Identity(
                    data["sessionId"],
                    cwd=string_of(context.get("cwd")) or _workspace_folder(path),
                    started_at=parse_time(data.get("startTime") or event.get("timestamp")),
                    in_repository=bool(context.get("gitRoot")),
                )
            elif identity and event.get("type") in ("user.message", "tool.user_requested"):
                return identity
        return None  # The CLI was opened, and nothing has been said.

    def reader(self, identity: Identity) -> Reader:
        return CopilotReader()


def _workspace_folder(path: Path) -> str | None:
    """Older versions record it only beside the events."""
    import yaml

    try:
        return string_of(mapping_of(yaml.safe_load(path.with_name("workspace.yaml").read_bytes())).get("cwd"))
    except (FileNotFoundError, yaml.YAMLError):
        return None


class CopilotReader(Reader):
    """Events have ids of their own, which are their keys. A subagent's are in its parent's file, with an `agentId`."""

    def __init__(self) -> None:
        self._open: dict[str, ToolCall] = {}
        self._own_commands: set[str] = set()
        self._refused: set[str] = set()
        self._picked: dict[str, bool] = {}  # For each question whose answer has been read.

    def feed(self, record: Record) -> Iterable[Event]:
        kind, data = record.data["type"], mapping_of(record.data.get("data"))
        match kind:
            case "user.message":
                return self._prompt(record, data)
            case "assistant.message":
                return _said(record, "assistant", "message", data.get("content"))
            case "tool.execution_start":
                return self._call(record, data)
            case "tool.execution_complete":
                return self._result(record, data)
            case "tool.user_requested":
                self._own_commands.add(data["toolCallId"])
                command = mapping_of(data.get("arguments")).get("command") or data["toolName"]
                return [Turn(*_where(record), "harness", "shell", text_of(command), _time(record), "shell")]
            case "permission.completed" if data["result"]["kind"] == "denied-interactively-by-user":
                self._refused.add(str(data.get("toolCallId")))
                return _said(record, "human", "rejection", data["result"].get("feedback"))
            case "human_response.recorded":
                return self._answer(record, data)
            case "abort":
                return _said(record, "harness", "interruption", "[Turn interrupted by user]")
            case "session.error":
                return _said(record, "harness", "error", data.get("message"))
            case "session.compaction_complete" if data.get("success"):
                return _said(record, "harness", "compaction", data.get("summaryContent") or "Context compacted")
            case "session.usage_record":
                return _usage(record, data["usage"])
            case "session.start":
                version, branch = data.get("copilotVersion"), mapping_of(data.get("context")).get("branch")
                return [SessionFacts(string_of(version), string_of(branch), string_of(data.get("selectedModel")))]
            case "session.model_change" if "agentId" not in record.data:
                return [SessionFacts(model=string_of(data.get("newModel")))]
            case "system.message" if "agentId" not in record.data and data.get("role") == "system":
                return [SessionFacts(headless=_HEADLESS in text_of(data.get("content")))]
        return () if kind.startswith(_BOOKKEEPING) else [new_type(record, "event")]

    def finish(self) -> Iterable[Event]:
        return self._open.values()

    def _prompt(self, record: Record, message: dict[str, Any]) -> list[Turn]:
        source, text = string_of(message.get("source")) or "user", message["content"]
        if "agentId" in record.data or source.startswith("agent-"):
            return _said(record, "harness", "delegation", text)
        if source != "user" or message.get("isAutopilotContinuation"):
            return _said(record, "harness", "scheduled" if source.startswith("schedule") else "notice", text)
        return _said(record, "human", "queued" if message.get("delivery") == "steering" else "prompt", text)

    def _call(self, record: Record, data: dict[str, Any]) -> Iterator[Event]:
        tool, arguments = string_of(data.get("toolName")) or "unknown", mapping_of(data.get("arguments"))
        if data["toolCallId"] in self._own_commands:
            return
        command = string_of(arguments.get("command")) if tool in _SHELLS else None
        turn = Turn(*_where(record), "assistant", "tool_call", command or describe_call(tool, arguments), _time(record))
        call = ToolCall(turn.key, tool, command=command, ts=turn.ts)
        path = string_of(arguments.get("path"))
        call.reads = [path] if path and tool == "view" else []
        call.writes = [path] if path and tool in _WRITERS else []
        if tool == "apply_patch":
            call.writes = patched_files(text_of(arguments.get("input") or data.get("arguments")))
        yield turn
        if unanswered := self._open.get(data["toolCallId"]):
            yield unanswered
        self._open[data["toolCallId"]] = call

    def _result(self, record: Record, data: dict[str, Any]) -> Iterator[Event]:
        call_id, error = data["toolCallId"], mapping_of(data.get("error"))
        output = text_of(error.get("message") or mapping_of(data.get("result")).get("content"))
        if (call := self._open.pop(call_id, None)) is None:
            is_own = call_id in self._own_commands
            yield from _said(record, "harness" if is_own else "tool", "shell" if is_own else "tool_result", output)
            return
        # `success` only says that the shell ran.
        exit_code = integer_of(mapping_of(data.get("shellExecution")).get("exitCode"))
        if call.command and (note := _EXIT_NOTE.search(output)):
            output, exit_code = output[: note.start()], int(note[1])
        refused = call_id in self._refused or error.get("code") == "rejected"
        outcome: Outcome = "rejected" if refused else "ok" if data.get("success") else "failed"
        result = result_of(record, call, output, outcome, exit_code, _time(record))
        yield from (result, call)
        if call.tool == "ask_user":
            result.action = "choice" if self._picked.get(call_id) or output.startswith(_PICKED) else None
            if call_id not in self._picked and output.startswith(_WRITTEN):  # Before answers had events of their own.
                yield from _said(record, "human", "answer", output.removeprefix(_WRITTEN))

    def _answer(self, record: Record, data: dict[str, Any]) -> list[Turn]:
        response, written = data["response"], []
        fields = mapping_of(mapping_of(response.get("requestedSchema")).get("properties"))
        picked = response.get("wasFreeform") is False
        for name, value in mapping_of(response.get("content")).items():
            words = [text for text in texts_of(value) if text not in _options(mapping_of(fields.get(name)))]
            written += words
            picked |= words != (value if isinstance(value, list) else [value])
        self._picked[str(data.get("toolCallId"))] = picked
        if data.get("actor") != "human_response":
            return []
        if feedback := response.get("feedback"):  # On a plan.
            return _said(record, "human", "approval" if response.get("approved") else "rejection", feedback)
        return _said(record, "human", "answer", response.get("answer") if response.get("wasFreeform") else written)


def _options(field: dict[str, Any]) -> list[object]:
    """The values that a field of a form offers, in any of JSON Schema's spellings."""
    field = mapping_of(field.get("items")) or field
    titled = [*field.get("oneOf", ()), *field.get("anyOf", ())]
    return [*field.get("enum", ()), *(mapping_of(option).get("const") for option in titled)]


def _where(record: Record) -> tuple[str, Place]:
    return str(record.data["id"]), record.place


def _time(record: Record) -> datetime | None:
    return parse_time(record.data.get("timestamp"))


def _said(record: Record, speaker: Speaker, kind: TurnKind, content: object) -> list[Turn]:
    text = text_of(content).strip()
    return [Turn(*_where(record), speaker, kind, text, _time(record))] if text else []


def _usage(record: Record, usage: dict[str, Any]) -> list[Usage]:
    names = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
    sent, output, read, written = (count_of(usage.get(name)) for name in names)
    model = string_of(usage.get("model"))
    return [Usage(str(record.data["id"]), model, _time(record), max(sent - read - written, 0), output, read, written)]
