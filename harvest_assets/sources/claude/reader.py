"""Turns Claude Code's records into turns, tool calls and usage."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from harvest_assets.sources.claude.queue import TypingQueue
from harvest_assets.sources.claude.speech import outcome_of_error, rejection_in, result_in, speeches_in
from harvest_assets.sources.events import Event, Outcome, Record, SessionFacts, ToolCall, Turn, TurnKind, Usage
from harvest_assets.sources.protocol import Identity, Reader
from harvest_assets.sources.reading import new_type
from harvest_assets.sources.speech import Speech, speech_in
from harvest_assets.sources.turn_maker import complete
from harvest_assets.sources.values import (
    count_of,
    describe_call,
    mapping_of,
    parse_time,
    string_of,
    text_of,
    texts_of,
    without_tag,
)
from harvest_assets.store.ids import stable_id

_BOOKKEEPING = frozenset({
    "progress", "file-history-snapshot", "file-history-delta", "summary", "last-prompt", "mode", "permission-mode",
    "pr-link", "bridge-session", "agent-name", "agent-color", "agent-setting", "tag", "worktree-state",
    "api-request", "api-request-blob", "api-request-route", "api-request-shape", "atis-latch", "cost-state",
    "call-started", "tools-used", "declined-call", "frame-link", "relocated", "attribution-snapshot",
    "content-replacement",
})  # fmt: skip
_HOOK_OUTPUT = frozenset({"hook_success", "hook_additional_context", "hook_blocking_error"})
_HEADLESS_ENTRYPOINTS = ("sdk-", "claude-code-github-action")

_EXIT_CODE = re.compile(r"Exit code (-?\d{1,10})\b")

_SHELLS = frozenset({"Bash", "PowerShell"})
_WRITERS = frozenset({"Write", "Edit", "MultiEdit", "NotebookEdit"})
_READERS = frozenset({"Read", "NotebookRead"})


class _Result(NamedTuple):
    turn: Turn
    outcome: Outcome
    exit_code: int | None
    chars: int  # Of the whole output: the turn of a refusal holds only its start.


class ClaudeReader(Reader):
    def __init__(self, identity: Identity) -> None:
        self._subagent = identity.subagent
        self._open_calls: dict[str, ToolCall] = {}
        self._early_results: dict[str, _Result] = {}  # A quick result can be written before its call.
        self._queue = TypingQueue()
        self._last_facts: SessionFacts | None = None
        self._named_by_person = False
        self._interrupted = False

    def feed(self, record: Record) -> Iterable[Event]:
        data = record.data
        match data.get("type"):
            case "assistant":
                return self._assistant(record)
            case "user":
                return self._user(record)
            case "attachment":
                return self._attachment(record, data["attachment"])
            case "queue-operation":
                if not self._subagent:
                    self._queue.apply(record)
            case "system":
                if data.get("subtype") == "api_error":
                    status = mapping_of(data.get("error")).get("status") or "no response"
                    return self._turns(record, "0", [Speech("harness", "error", f"API Error: {status}")])
                if data.get("subtype") == "local_command":  # A command that the model is not told of.
                    speech = speech_in(text_of(data.get("content")), "prompt")
                    return self._turns(record, "0", [speech] if speech.action else [])
            case "custom-title":
                self._named_by_person = True
                return [SessionFacts(title=string_of(data.get("customTitle")))]
            case "ai-title":
                if not self._named_by_person:
                    return [SessionFacts(title=string_of(data.get("aiTitle")))]
            case kind if kind not in _BOOKKEEPING:
                return [new_type(record)]
        return ()

    def finish(self) -> Iterable[Event]:
        return [*self._queue.settle(), *self._open_calls.values()]

    def _turns(self, record: Record, block: str, speeches: Iterable[Speech]) -> list[Turn]:
        data, turns = record.data, []
        for number, (speaker, kind, text, action) in enumerate(speeches):
            if not text and kind == "notice":
                continue
            if speaker == "human" and (self._subagent or data.get("isSidechain")):
                speaker, kind = "harness", "delegation"
            elif kind == "interruption":
                # A refusal without a word is followed by a marker that tells of the same act.
                kind, self._interrupted = "notice" if self._interrupted else kind, True
            elif speaker in ("human", "assistant"):
                self._interrupted = False
            key = f"{data.get('uuid') or stable_id(data.get('timestamp'), text)}:{block}.{number}"
            turns.append(Turn(key, record.place, speaker, kind, text, parse_time(data.get("timestamp")), action))
        return turns

    def _facts(self, data: dict[str, Any], model: str | None) -> Iterator[SessionFacts]:
        if self._subagent or data.get("isSidechain"):
            return
        entrypoint = string_of(data.get("entrypoint"))
        facts = SessionFacts(
            agent_version=string_of(data.get("version")),
            branch=string_of(data.get("gitBranch")),
            model=model or (self._last_facts.model if self._last_facts else None),
            headless=entrypoint.startswith(_HEADLESS_ENTRYPOINTS) if entrypoint else None,
        )
        if facts != self._last_facts:
            self._last_facts = facts
            yield facts

    def _assistant(self, record: Record) -> Iterator[Event]:
        data, message = record.data, record.data["message"]
        model = string_of(message.get("model"))
        if model == "<synthetic>" or data.get("isApiErrorMessage"):
            kind: TurnKind = "error" if data.get("isApiErrorMessage") else "notice"
            yield from self._turns(record, "0", [Speech("harness", kind, text_of(message["content"]))])
            return
        yield from self._facts(data, model)
        for index, block in enumerate(_blocks(message["content"])):
            if block.get("type") == "tool_use":
                yield from self._call(record, str(index), block)
            elif block.get("type") == "text" and (text := text_of(block).strip()):
                yield from self._turns(record, str(index), [Speech("assistant", "message", text)])
        if usage := mapping_of(message.get("usage")):
            yield Usage(
                key=str(message.get("id") or data.get("requestId") or data["uuid"]),
                model=model,
                ts=parse_time(data.get("timestamp")),
                input_tokens=count_of(usage.get("input_tokens")),
                output_tokens=count_of(usage.get("output_tokens")),
                cache_read_tokens=count_of(usage.get("cache_read_input_tokens")),
                cache_write_tokens=count_of(usage.get("cache_creation_input_tokens")),
            )

    def _call(self, record: Record, index: str, block: dict[str, Any]) -> Iterator[Event]:
        tool, arguments = string_of(block.get("name")) or "unknown", mapping_of(block.get("input"))
        command = string_of(arguments.get("command")) if tool in _SHELLS else None
        [turn] = self._turns(
            record, index, [Speech("assistant", "tool_call", command or describe_call(tool, arguments))]
        )
        call = ToolCall(turn.key, tool, command=command, cwd=string_of(record.data.get("cwd")), ts=turn.ts)
        if path := string_of(arguments.get("file_path") or arguments.get("notebook_path")):
            call.reads = [path] if tool in _READERS else []
            call.writes = [path] if tool in _WRITERS else []
        yield turn
        call_id = str(block.get("id"))
        if result := self._early_results.pop(call_id, None):
            yield _completed(call, result)
            return
        if (unanswered := self._open_calls.get(call_id)) and unanswered.turn_key != call.turn_key:
            yield unanswered
        self._open_calls[call_id] = call

    def _user(self, record: Record) -> Iterator[Event]:
        data = record.data
        blocks = _blocks(data["message"]["content"])
        beside_result = any(block.get("type") == "tool_result" for block in blocks)
        yield from self._facts(data, None)
        for index, block in enumerate(blocks):
            if block.get("type") == "tool_result":
                yield from self._result(record, str(index), block)
            elif block.get("type") == "text":
                speeches = speeches_in(text_of(block), "approval" if beside_result else "prompt", data)
                yield from self._spoken(record, str(index), speeches)

    def _spoken(self, record: Record, index: str, speeches: list[Speech]) -> Iterator[Turn]:
        for turn in self._turns(record, index, speeches):
            if turn.speaker == "human":
                self._queue.forget(turn.text)
                if turn.kind == "prompt":
                    yield from self._queue.settle()
            yield turn

    def _result(self, record: Record, index: str, block: dict[str, Any]) -> Iterator[Event]:
        output = without_tag(text_of(block.get("content")), "system-reminder").strip()
        outcome = outcome_of_error(output) if block.get("is_error") else "ok"
        if outcome == "rejected":
            speeches = rejection_in(output)
        else:
            speeches = result_in(output, mapping_of(record.data.get("toolUseResult")))
        turns = self._turns(record, index, speeches)
        yield from turns
        status = _EXIT_CODE.match(output) if outcome == "failed" else None
        result = _Result(turns[0], outcome, int(status[1]) if status else None, len(output))
        call_id = str(block.get("tool_use_id"))
        if call := self._open_calls.pop(call_id, None):
            yield _completed(call, result)
        else:
            self._early_results[call_id] = result

    def _attachment(self, record: Record, attachment: dict[str, Any]) -> Iterator[Turn]:
        if attachment["type"] == "queued_command":
            typed = attachment.get("commandMode", "prompt") == "prompt"
            for index, text in enumerate(texts_of(attachment.get("prompt"))):
                speeches = speeches_in(text, "queued", attachment) if typed else [Speech("harness", "notice", text)]
                self._queue.forget(text)
                yield from self._spoken(record, str(index), speeches)
        elif attachment["type"] in _HOOK_OUTPUT and (text := text_of(attachment.get("content")).strip()):
            yield from self._turns(record, "0", [Speech("harness", "notice", text)])


def _completed(call: ToolCall, result: _Result) -> ToolCall:
    complete(call, result.turn, result.outcome, result.exit_code if call.command else None)
    call.output_chars = result.chars
    return call


def _blocks(content: object) -> list[dict[str, Any]]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    if not isinstance(content, list):
        raise TypeError("content is neither text nor blocks")
    return [{"type": "text", "text": block} if isinstance(block, str) else mapping_of(block) for block in content]
