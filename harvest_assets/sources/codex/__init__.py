"""Codex CLI: rollouts of three generations (bare, envelope, paginated), in `~/.codex/`."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from harvest_assets.sources.codex.calls import Calls, Keys, json_object, keyed_words
from harvest_assets.sources.events import Event, Record, SessionFacts, Speaker, ToolCall, Turn, TurnKind, Usage
from harvest_assets.sources.jsonl import json_value
from harvest_assets.sources.protocol import Identity, Reader, Source
from harvest_assets.sources.reading import new_type
from harvest_assets.sources.values import (
    count_of,
    describe_call,
    inside_tag,
    mapping_of,
    parse_time,
    string_of,
    text_of,
    texts_of,
)

# Who spoke in a Codex rollout.
#
# Messages appear twice: as the model saw them (`response_item`) and as the interface showed them (`event_msg`).
# The person's words are taken from the second, which the harness keeps out of, and the rest from the first.

_BOOKKEEPING = frozenset({
    "world_state", "token_usage_record", "reasoning", "ghost_snapshot", "compaction", "compaction_summary",
    "tool_search_call", "tool_search_output", "image_generation_call", "image_generation_end", "agent_message",
    "agent_reasoning", "agent_reasoning_raw_content", "task_complete", "turn_complete", "context_compacted",
    "thread_settings_applied", "thread_rolled_back", "thread_goal_updated", "undo_completed", "web_search_end",
    "view_image_tool_call", "dynamic_tool_call_request", "dynamic_tool_call_response", "guardian_assessment",
    "collab_agent_spawn_end", "collab_agent_interaction_end", "collab_waiting_end", "collab_close_end",
    "collab_resume_end", "item_started", "additional_tools",
})  # fmt: skip
_REPORTED_TOOLS = {
    "exec_command_end": "exec_command", "CommandExecution": "exec_command",
    "patch_apply_end": "apply_patch", "FileChange": "apply_patch",
    "mcp_tool_call_end": "mcp", "McpToolCall": "mcp",
}  # fmt: skip

_HARNESS_MARKERS = (
    "<environment_context>", "# AGENTS.md instructions", "<user_instructions>", "<subagent_notification>",
    "<recommended_plugins>", "<user_action>", "<user_shell_command>", "<turn_aborted>", "<skill>", "<hook_prompt",
    "<image>", "<image ", "</image>",
)  # fmt: skip
_IMPORTED_TURN = "external-import-turn-"
_QUESTION_REPLY = "send_user_message_question_reply"
_TYPED_ANSWER = "user_note: "
_TOKEN_FIELDS = ("input_tokens", "cached_input_tokens", "output_tokens")


def is_bare_header(data: dict[str, Any]) -> bool:
    return "type" not in data and "id" in data and "timestamp" in data


class CodexReader(Reader):
    def __init__(self, identity: Identity) -> None:
        self._identity = identity
        self._keys = Keys(identity.session_id)
        self._calls = Calls(self._keys, identity.cwd)
        self._model: str | None = None
        self._totals = [0, 0, 0]
        self._first_own_ordinal = 0
        self._mid_turn: bool | None = None  # None outside a turn; True once its prompt has come.
        self._imported = False  # This turn is a copy of another agent's.
        self._awaits_automation = False  # A timer began the thread, and its prompt is yet to come.
        self._review_request: str | None = None
        self._fallback: list[Turn] | None = []  # Prompts as the model saw them; None once the interface shows one.

    def feed(self, record: Record) -> Iterable[Event]:
        data = record.data
        kind, payload = data.get("type"), data.get("payload", data)
        if kind == "session_meta" or is_bare_header(data):
            return self._header(payload)
        if "record_type" in data or count_of(data.get("ordinal")) < self._first_own_ordinal:
            return ()
        ts = parse_time(data.get("timestamp"))
        match kind:
            case "event_msg":
                return self._event(record, ts, payload)
            case "turn_context":
                self._keys.start_turn(payload.get("turn_id"))
                self._calls.cwd = string_of(payload.get("cwd")) or self._calls.cwd
                self._model = string_of(payload.get("model")) or self._model
                return [SessionFacts(model=self._model)]
            case "compacted":
                summary = string_of(payload.get("message")) or "Context compacted"
                return [self._turn(record, ts, "harness", "compaction", summary)]
        return self._item(record, ts, payload["type"] if kind == "response_item" else kind, payload)

    def finish(self) -> Iterable[Event]:
        return [*(self._fallback or ()), *self._calls.unanswered()]

    def _header(self, header: dict[str, Any]) -> Iterator[SessionFacts]:
        if header["id"] != self._identity.session_id:
            self._keys.descend_from(str(header["id"]))
            return
        if (parent := string_of(header.get("forked_from_id"))) and not header.get("history_base"):
            self._keys.descend_from(parent)
        self._first_own_ordinal = count_of(header.get("subagent_history_start_ordinal")) or self._first_own_ordinal
        self._awaits_automation = header.get("thread_source") == "automation" and self._fallback is not None
        yield SessionFacts(
            agent_version=string_of(header.get("cli_version")),
            branch=string_of(mapping_of(header.get("git")).get("branch")),
            headless=header.get("source") in ("exec", "mcp") or header.get("originator") == "codex_exec",
        )

    def _turn(self, record: Record, ts: datetime | None, speaker: Speaker, kind: TurnKind, text: str) -> Turn:
        return self._as_heard(Turn(self._keys.for_text(speaker, text), record.place, speaker, kind, text, ts))

    def _as_heard(self, turn: Turn) -> Turn:
        """The turn with its true speaker.

        In a subagent's file the user is another agent. The key stays, as the turn may be a copy of a person's.
        """
        if turn.speaker == "human" and self._identity.subagent:
            turn.speaker, turn.kind = "harness", "delegation"
        return turn

    def _event(self, record: Record, ts: datetime | None, event: dict[str, Any]) -> Iterator[Event]:
        wrapped = event["type"] == "item_completed"
        event = event["item"] if wrapped else event
        match event["type"]:
            case "token_count":
                yield from self._usage(ts, mapping_of(event.get("info")))
            case "user_message" | "UserMessage":
                yield from self._prompt(record, ts, text_of(event.get("message") or event.get("content")))
            case "task_started" | "turn_started":
                self._keys.start_turn(event.get("turn_id"))
                self._mid_turn, self._imported = False, str(event.get("turn_id")).startswith(_IMPORTED_TURN)
            case "turn_aborted" if event.get("reason") == "interrupted":
                yield self._turn(record, ts, "harness", "interruption", "[Turn interrupted by user]")
            case "error":
                yield self._turn(record, ts, "harness", "error", text_of(event.get("message")))
            case "entered_review_mode":
                if request := text_of(mapping_of(event.get("target")).get("instructions")).strip():
                    yield self._turn(record, ts, "human", "prompt", request)
                self._review_request = request
            case "exited_review_mode" | "turn_aborted":
                self._review_request = None
            case "thread_name_updated":
                yield SessionFacts(title=string_of(event.get("thread_name")))
            case kind if kind in _REPORTED_TOOLS:
                if event.get("source") != "user_shell":  # The person's own commands come as messages too.
                    yield from self._calls.report(record.place, ts, _REPORTED_TOOLS[kind], event)
            case kind if not wrapped and kind not in _BOOKKEEPING:
                yield new_type(record, "event")

    def _prompt(self, record: Record, ts: datetime | None, message: str) -> Iterator[Turn]:
        self._fallback = None
        if message := message.strip():
            words = keyed_words(message)
            repeats_request = words == self._review_request
            keyed = ("human", words) if words and not repeats_request else ("harness", message)
            turn = Turn(self._keys.for_text(*keyed), record.place, "human", "prompt", message, ts)
            if repeats_request:
                turn.speaker, turn.kind = "harness", "notice"
            elif self._awaits_automation:
                turn.speaker, turn.kind = "harness", "scheduled"
            elif message.startswith(f"<{_QUESTION_REPLY}>"):
                self._read_reply(turn)
            elif self._imported or self._mid_turn:
                turn.kind = "replayed" if self._imported else "queued"
            self._awaits_automation = False
            yield self._as_heard(turn)
        if self._mid_turn is False:
            self._mid_turn = True

    def _read_reply(self, turn: Turn) -> None:
        """The answers to a question that did not stop the agent come as a prompt."""
        replies = json_value(inside_tag(turn.text, _QUESTION_REPLY))
        if isinstance(replies, list):
            answers = [text for reply in replies for text in texts_of(mapping_of(reply).get("answer"))]
            written = [answer for answer in answers if answer not in self._calls.options]
            turn.action = "choice" if written != answers else None
            turn.speaker, turn.kind = ("human", "answer") if written else ("harness", "notice")
            turn.text = "\n".join(written or answers) or turn.text

    def _item(self, record: Record, ts: datetime | None, kind: object, item: dict[str, Any]) -> Iterator[Event]:
        match kind:
            case "message":
                yield from self._message(record, ts, item)
            case "function_call" | "custom_tool_call" | "local_shell_call":
                yield from self._calls.call(record.place, ts, item)
            case "function_call_output" | "custom_tool_call_output":
                yield from self._output(record, ts, item)
            case "web_search_call":
                search = describe_call("web_search", mapping_of(item.get("action")))
                turn = self._turn(record, ts, "assistant", "tool_call", search)
                yield turn
                yield ToolCall(turn.key, "web_search", "ok" if item.get("status") == "completed" else "unknown", ts=ts)
            case _ if kind not in _BOOKKEEPING:
                yield new_type(record)

    def _output(self, record: Record, ts: datetime | None, item: dict[str, Any]) -> Iterator[Event]:
        events = list(self._calls.output(record.place, ts, item))
        yield from events
        match events:
            case [Turn() as result, ToolCall(tool="request_user_input")]:
                for answer in _answers(item):
                    if answer.startswith(_TYPED_ANSWER):
                        yield self._turn(record, ts, "human", "answer", answer.removeprefix(_TYPED_ANSWER))
                    else:
                        result.action = "choice"

    def _message(self, record: Record, ts: datetime | None, message: dict[str, Any]) -> Iterator[Turn]:
        role = message["role"]
        for text in filter(None, map(str.strip, texts_of(message["content"]))):
            if role == "assistant":
                yield self._turn(record, ts, "assistant", "message", text)
            elif role != "user" or text.startswith(_HARNESS_MARKERS):
                turn = self._turn(record, ts, "harness", "notice", text)
                if text.startswith("<user_shell_command>"):
                    turn.kind, turn.action = "shell", "shell"
                yield turn
            elif "payload" not in record.data:
                yield from self._prompt(record, ts, text)
            elif self._fallback is not None and (words := keyed_words(text)) and _labelled_as_typed(message):
                # The first gets the key of its event, which a live file may be about to write.
                key = self._keys.preview("human", words) + (f"-{len(self._fallback)}" if self._fallback else "")
                self._fallback.append(self._as_heard(Turn(key, record.place, "human", "prompt", text, ts)))

    def _usage(self, ts: datetime | None, info: dict[str, Any]) -> Iterator[Usage]:
        totals = _token_counts(info.get("total_token_usage"))
        if not any(totals) or totals == self._totals:
            return
        # A fork's totals can start from its parent's, so a difference is only the second choice.
        spent = _token_counts(info.get("last_token_usage"))
        if not any(spent):
            spent = [max(now - before, 0) for now, before in zip(totals, self._totals, strict=True)]
        self._totals = totals
        all_input, cached, output = spent
        key = self._keys.preview("usage", str(totals))
        yield Usage(key, self._model, ts, max(all_input - cached, 0), output, cached)


def _token_counts(usage: object) -> list[int]:
    return [count_of(mapping_of(usage).get(name)) for name in _TOKEN_FIELDS]


def _labelled_as_typed(message: dict[str, Any]) -> bool:
    kinds = mapping_of(message.get("internal_chat_message_metadata_passthrough")).get("content_item_kinds")
    return not kinds or "user.text" in kinds


def _answers(output: dict[str, Any]) -> list[str]:
    replies = mapping_of(json_object(output.get("output")).get("answers")).values()
    return [answer for reply in replies for answer in texts_of(mapping_of(reply).get("answers"))]


# Where Codex keeps its rollouts, and which session each holds.

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_IDS_IN_NAME = re.compile(rf"(?P<thread>{_UUID})(?:_(?P<rollout>[\w-]+))?\.jsonl")
_OLDEST_CWD = re.compile(r"^Current working directory: (.+)", re.MULTILINE)


class CodexSource(Source):
    name = "codex"
    version = 2

    def roots(self, home: Path, env: Mapping[str, str]) -> list[Path]:
        base = Path(env.get("CODEX_HOME") or home / ".codex")
        return [base / "sessions", base / "archived_sessions"]

    def discover(self, root: Path) -> Iterable[Path]:
        for folder, _, files in os.walk(root):
            plain = {name for name in files if name.endswith(".jsonl")}
            packed = {name for name in files if name.endswith(".jsonl.zst") and name.removesuffix(".zst") not in plain}
            yield from (Path(folder, name) for name in sorted(plain | packed) if name.startswith("rollout-"))

    def identify(self, path: Path, head: Iterator[Record]) -> Identity | None:
        named = _IDS_IN_NAME.search(path.name)
        # A reverted thread goes on in a further file, under the same id.
        part = (named and named["rollout"]) or ""
        identity = None
        for _, data in head:
            payload = mapping_of(data.get("payload", data))
            if identity is None:
                if (data.get("type") == "session_meta" or is_bare_header(data)) and string_of(payload.get("id")):
                    identity = _from_header(payload, part)
                elif named:  # The header is torn, and the name is all that is left of it.
                    identity = Identity(named["thread"], part)
                else:
                    continue
            identity.started_at = identity.started_at or parse_time(data.get("timestamp"))
            identity.cwd = identity.cwd or _working_folder(payload)
            if identity.cwd or payload.get("role") == "assistant":
                return identity
        return None

    def reader(self, identity: Identity) -> Reader:
        return CodexReader(identity)


def _from_header(header: dict[str, Any], part: str) -> Identity:
    git, source = mapping_of(header.get("git")), mapping_of(header.get("source"))
    spawn = mapping_of(mapping_of(source.get("subagent")).get("thread_spawn"))
    parent = spawn.get("parent_thread_id") or header.get("parent_thread_id") or header.get("forked_from_id")
    return Identity(
        header["id"],
        part,
        started_at=parse_time(header.get("timestamp")),
        in_repository=bool(git.get("branch") or git.get("commit_hash")),
        repository_url=string_of(git.get("repository_url")),
        subagent="subagent" in source or header.get("thread_source") == "subagent",
        parent_session_id=string_of(parent),
    )


def _working_folder(payload: dict[str, Any]) -> str | None:
    for text in texts_of(payload.get("content")):
        if text.startswith("<environment_context>"):
            oldest = _OLDEST_CWD.search(text)
            return inside_tag(text, "cwd") or (oldest[1].strip() if oldest else None)
    return string_of(payload.get("cwd"))
