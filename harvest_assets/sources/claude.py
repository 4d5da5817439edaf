"""Claude Code: one JSON line per block, in `~/.claude/projects/<slug>/`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from harvest_assets.sources.events import Event, Outcome, Record, SessionFacts, Skipped, ToolCall, Turn, TurnKind, Usage
from harvest_assets.sources.history import HISTORY_FILE, HistoryReader, history_owner
from harvest_assets.sources.jsonl import read_settings
from harvest_assets.sources.protocol import Identity, Reader, Source
from harvest_assets.sources.reading import new_type
from harvest_assets.sources.speech import Speech, slash_command, speech_in, split_answer
from harvest_assets.sources.turn_maker import complete
from harvest_assets.sources.values import (
    count_of,
    describe_call,
    is_command,
    mapping_of,
    parse_time,
    string_of,
    text_of,
    texts_of,
    without_tag,
)
from harvest_assets.store.ids import stable_id

# What Claude Code's flags say of a speaker, and the person's words inside tool results.

_REJECTED = ("The user doesn't want to proceed", "The user doesn't want to take this action")
_REJECTION_WORDS = "the user said:\n"
_REJECTION_FOOTER = "\n\nNote: The user's next message may contain"
_CANNED_REJECTION = "The user wants to clarify these questions"
_CANCELLED = re.compile(
    r"<tool_use_error>(?:Sibling tool call errored|Cancelled: parallel)|(?:Exit code \d+\n)?\[Request interrupted by"
)
_ANSWERED = ("User has answered your questions", "Your questions have been answered", "The user answered:")
_NOTHING = Speech("harness", "notice", "")


def speeches_in(block: str, typed_as: TurnKind, flags: dict[str, Any]) -> list[Speech]:
    """Who is speaking in one text block of the user role. A speech's place in the list is part of its turn's key."""
    text = without_tag(block, "system-reminder").strip()
    if not text:
        return [Speech("harness", "notice", block.strip())] if block.strip() else []
    if kind := _flagged_kind(flags):
        return [Speech("harness", kind, text)]
    speech = speech_in(text, typed_as)
    if text.startswith("<") and (command := slash_command(text)) and command[1]:
        return [Speech("harness", "notice", command[0], "command") if speech.speaker == "human" else _NOTHING, speech]
    return [speech]


def _flagged_kind(flags: dict[str, Any]) -> TurnKind | None:
    if flags.get("isCompactSummary"):
        return "compaction"
    if flags.get("scheduledTaskId") or flags.get("turnOrigin") == "scheduled":
        return "scheduled"
    origin = mapping_of(flags.get("origin")).get("kind")
    is_notice = flags.get("isMeta") or origin not in (None, "human") or flags.get("promptSource") == "system"
    return "notice" if is_notice else None


def outcome_of_error(error: str) -> Outcome:
    if error.startswith(_REJECTED):
        return "rejected"
    return "cancelled" if _CANCELLED.match(error) else "failed"


def rejection_in(output: str) -> list[Speech]:
    refusal, _, rest = output.partition(_REJECTION_WORDS)
    words = rest.partition(_REJECTION_FOOTER)[0].strip()
    result = Speech("tool", "tool_result", refusal.partition(" (eg.")[0].strip())
    if words and not words.startswith(_CANNED_REJECTION):
        return [result, Speech("human", "rejection", words)]
    return [result, Speech("harness", "interruption", "[Tool call rejected by user]")]


def result_in(output: str, detail: dict[str, Any]) -> list[Speech]:
    """A tool's result, and then what the person wrote in reply to `AskUserQuestion`."""
    written, chose = [], False
    if output.startswith(_ANSWERED):
        questions = {question["question"]: question for question in detail.get("questions", ())}
        for asked, answer in mapping_of(detail.get("answers")).items():
            question = questions.get(asked, {})
            words, picked = split_answer(", ".join(texts_of(answer)), question)
            notes = text_of(mapping_of(mapping_of(detail.get("annotations")).get(asked)).get("notes")).strip()
            written += [Speech("human", "answer", each) for each in dict.fromkeys([words, notes]) if each]
            chose |= picked
    return [Speech("tool", "tool_result", output, "choice" if chose else None), *written]


# Words typed while the agent works.


class TypingQueue:
    """Older versions record these words only in queue operations; newer ones repeat them in a message."""

    def __init__(self) -> None:
        self._waiting: dict[str, Turn] = {}
        self._delivered: dict[str, Turn] = {}

    def apply(self, record: Record) -> None:
        data = record.data
        match data.get("operation"):
            case "enqueue":
                for text in texts_of(data.get("content")):
                    self._enqueue(record, text)
            case "remove":  # Handed to the agent within its turn, along with whatever else was waiting.
                self._delivered.update(self._waiting)
                self._waiting.clear()
            case "popAll":  # Back to the editor, unsent.
                self._waiting.clear()

    def _enqueue(self, record: Record, text: str) -> None:
        if is_command(text):
            return
        timestamp = record.data.get("timestamp")
        for speaker, kind, words, _ in speeches_in(text, "queued", record.data):
            if speaker == "human":
                # Stores hold this key of the words with their wrappers on.
                wrapped = without_tag(text, "system-reminder").strip()
                key = f"queued:{stable_id(timestamp, words if slash_command(wrapped) else wrapped)}"
                self._waiting[words] = Turn(key, record.place, speaker, kind, words, parse_time(timestamp))

    def forget(self, text: str) -> None:
        """A message carries these words. It may join several queued texts, a line each."""
        if self._waiting or self._delivered:
            for words in (text.strip(), *text.split("\n")):
                self._waiting.pop(words, None)
                self._delivered.pop(words, None)

    def flush(self) -> list[Turn]:
        """The delivered words that no message carried. A new prompt ends the wait for one."""
        turns = list(self._delivered.values())
        self._delivered.clear()
        return turns


# Turns Claude Code's records into turns, tool calls and usage.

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
        return [*self._queue.flush(), *self._open_calls.values()]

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
                    yield from self._queue.flush()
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


# Where Claude Code keeps its transcripts, and which session each holds.

_DEFAULT_KEPT_DAYS = 30


class ClaudeSource(Source):
    name = "claude"
    version = 2

    def roots(self, home: Path, env: Mapping[str, str]) -> list[Path]:
        return [Path(env.get("CLAUDE_CONFIG_DIR") or home / ".claude")]

    def discover(self, root: Path) -> Iterable[Path]:
        yield from root.glob("projects/*/*.jsonl")
        yield from root.glob("projects/*/*/subagents/**/agent-*.jsonl")
        yield from root.glob(HISTORY_FILE)

    def identify(self, path: Path, head: Iterator[Record]) -> Identity | None:
        started_at = None
        for _, data in head:
            started_at = started_at or parse_time(data.get("timestamp"))
            if string_of(data.get("cwd")) or data.get("type") in ("user", "assistant"):
                return _identity(path, data, started_at)
        return None

    def reader(self, identity: Identity) -> Reader:
        return HistoryReader(identity) if identity.stand_in else ClaudeReader(identity)

    def is_shared(self, path: Path) -> bool:
        return path.name == HISTORY_FILE

    def owner(self, path: Path, record: Record | Skipped, previous: Identity | None) -> Identity | None:
        return history_owner(record, "sessionId", "project")

    def retention(self, root: Path) -> timedelta | None:
        days = read_settings(root / "settings.json").get("cleanupPeriodDays")
        return timedelta(days=min(days, timedelta.max.days) if type(days) is int and days >= 0 else _DEFAULT_KEPT_DAYS)


def _identity(path: Path, first: dict[str, Any], started_at: datetime | None) -> Identity:
    # A file can open with another session's id, so names are trusted before records.
    identity = Identity(
        path.stem,
        cwd=string_of(first.get("cwd")),
        started_at=started_at,
        in_repository=string_of(first.get("gitBranch")) not in (None, "HEAD"),  # HEAD is also written outside git.
    )
    if path.stem.startswith("agent-"):
        folder = next((parent.parent.name for parent in path.parents[:3] if parent.name == "subagents"), None)
        identity.session_id = folder or string_of(first.get("sessionId")) or path.stem
        identity.part, identity.subagent = path.stem.removeprefix("agent-"), True
    return identity
