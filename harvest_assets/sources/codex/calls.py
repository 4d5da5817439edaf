"""Pairs Codex's tool calls with their outputs, and finds the calls made inside its `exec` scripts."""

import re
import shlex
from collections import Counter, deque
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from harvest_assets.sources.events import Event, Outcome, Place, ToolCall, Turn
from harvest_assets.sources.jsonl import json_value
from harvest_assets.sources.speech import labels_of
from harvest_assets.sources.turn_maker import complete, patched_files
from harvest_assets.sources.values import describe_call, mapping_of, string_of, text_of
from harvest_assets.store.ids import stable_id

# Keys for Codex's records, which have no ids of their own and get new timestamps when a fork copies them.

# Early versions number their turns from 0 in every thread.
_SHORTEST_UNIQUE_ID = 16
# These decide keys that stores hold, so they never change. `sources.speech` decides who spoke.
_WRAPPERS = ("# Files mentioned by the user:", "# Diff comments:", "# Context from my IDE setup:")
_REQUEST = "## My request for Codex:"
_PLAN_APPROVAL = "Implement the plan."
_CANNED = (
    "Review the current code changes (staged", "Review the code changes against the base branch",
    "Review the code changes introduced by commit", "Generate a file named AGENTS.md that serves as",
    "PLEASE IMPLEMENT THIS PLAN:",
)  # fmt: skip


def keyed_words(message: str) -> str:
    """The part of a prompt that its key is made of. Empty if it is keyed whole, as the harness's."""
    text = message.strip()
    if text.startswith(_WRAPPERS):
        text = text.rpartition(_REQUEST)[2].strip() if _REQUEST in text else ""
    return "" if text == _PLAN_APPROVAL or text.startswith(_CANNED) else text


class Keys:
    """Gives a copy the key of its original, without seeing the original.

    A fork keeps the id of each turn it copies, so a text is known by that id. Where turns have none, it is known
    by the thread that began the history and by everything said since.
    """

    def __init__(self, thread_id: str) -> None:
        self._root = thread_id
        self._turn_id = ""
        self._chain = ""
        self._repeats: Counter[str] = Counter()

    def descend_from(self, thread_id: str) -> None:
        """A fork opens with the headers of its ancestors, the oldest last. Later headers change nothing."""
        if not self._chain:
            self._root = thread_id

    def start_turn(self, turn_id: object) -> None:
        if isinstance(turn_id, str) and len(turn_id) >= _SHORTEST_UNIQUE_ID and turn_id != self._turn_id:
            self._turn_id = turn_id
            self._repeats.clear()

    def preview(self, role: str, text: str) -> str:
        """The key that `for_text` would give to a first occurrence, with nothing remembered."""
        return stable_id(self._turn_id or self._root + self._chain, role, text)

    def for_text(self, role: str, text: str) -> str:
        self._chain = key = self.preview(role, text)
        if not self._turn_id:
            return key
        self._repeats[key] += 1
        return key if self._repeats[key] == 1 else f"{key}.{self._repeats[key]}"

    def for_call(self, call_id: str, text: str) -> str:
        return stable_id(self._turn_id or self._root, call_id, text)


# Codex records no error flag: each tool words its outcome in its own way.

_HEADER_STARTS = ("Exit code: ", "Chunk ID: ", "Command: ", "Wall time", "Process ", "Script ")
_EXIT_CODE = re.compile(r"^(?:Exit code: |Process exited with code )(-?\d{1,10})$", re.MULTILINE)
_RUNNING = re.compile(r"^Process running with session ID (\d+)$", re.MULTILINE)
_SANDBOX_EXIT_CODE = re.compile(r"failed in sandbox [^\n]{0,200}?exit code: (-?\d{1,10})")
_REJECTED = re.compile(r"(?:exec command |patch )?rejected by user|user rejected MCP tool call")
_CANCELLED = re.compile(r"(?:Wall time: [^\n]*\n)?aborted(?: by user|$)|user cancelled MCP tool call")
_FAILURES = (
    "failed in sandbox", "error:", "execution error:", "apply_patch verification failed", "patch rejected",
    "failed to parse function arguments", "unsupported call",
)  # fmt: skip


class Result(NamedTuple):
    outcome: Outcome
    text: str
    exit_code: int | None = None
    process: str | None = None  # Set while the command still runs.


def json_object(text: object) -> dict[str, Any]:
    """The object that a string encodes, or an empty one."""
    if not isinstance(text, str) or not text.startswith("{"):
        return mapping_of(text)
    return mapping_of(json_value(text))


def exited(exit_code: int, text: str) -> Result:
    return Result("failed" if exit_code else "ok", text, exit_code)


def read_output(tool: str, output: object) -> Result:
    text = text_of(output.get("content", output) if isinstance(output, dict) else output)
    if text.startswith(_HEADER_STARTS) and (result := _with_header(text)):
        return result
    wrapped = json_object(text)
    if isinstance(exit_code := mapping_of(wrapped.get("metadata")).get("exit_code"), int):
        return exited(exit_code, text_of(wrapped.get("output")))
    return _in_prose(tool, text)


def _with_header(text: str) -> Result | None:
    # Only the header is searched: what a command prints may speak of exit codes too.
    header, _, body = text.partition("\nOutput:\n")
    if status := _EXIT_CODE.search(header):
        return exited(int(status[1]), body)
    if running := _RUNNING.search(header):
        return Result("unknown", body, process=running[1])
    if header.startswith("Script failed"):
        return Result("failed", text)
    if header.startswith("Script "):
        return Result("ok" if header.startswith("Script completed") else "unknown", body)
    return None


def _in_prose(tool: str, text: str) -> Result:
    tool_failed = text.startswith(f"{tool} failed")
    if _REJECTED.match(text) or (tool_failed and "Rejected(" in text and "rejected by user" in text):
        return Result("rejected", text)
    if _CANCELLED.match(text):
        return Result("cancelled", text)
    if tool_failed or text.startswith(_FAILURES):
        status = _SANDBOX_EXIT_CODE.match(text)
        return Result("failed", text, int(status[1]) if status else None)
    return Result("ok", text)


_SHELLS = frozenset({"shell", "shell_command", "exec_command", "local_shell", "container.exec"})
_SCRIPT_FLAGS = frozenset({"-lc", "-c", "-Command"})
# Codex has no tool for reading: these are the commands it uses in place of one.
_PRINTED_FILE = re.compile(r"(?:cat|nl -ba|sed -n \S+|(?:head|tail) -n ?\d+) (\w[\w./@+-]*|[./][\w./@+-]+) *(?:\||$)")
_REMEMBERED_CALLS = 1000


class Calls:
    def __init__(self, keys: Keys, cwd: str | None) -> None:
        self.cwd = cwd
        self.options: set[str] = set()  # Those that the agent's questions offered.
        self._keys = keys
        self._scripts: dict[str, Turn] = {}  # Open `exec` calls, whose turns wait for their outputs.
        self._script_reported = False
        self._open: dict[str, ToolCall] = {}
        self._reported: dict[str, Result] = {}
        self._known_ids: deque[str] = deque(maxlen=_REMEMBERED_CALLS)
        self._running: dict[str, ToolCall] = {}
        self._polls: dict[str, str] = {}

    def call(self, place: Place, ts: datetime | None, item: dict[str, Any]) -> Iterator[Event]:
        call_id = str(item.get("call_id") or item.get("id"))
        tool = string_of(item.get("name")) or item["type"].removesuffix("_call")
        arguments = json_object(item.get("arguments") or item.get("action"))
        if tool == "write_stdin":
            self._polls[call_id] = str(arguments.get("session_id"))
        turn, call = self._begin(place, ts, call_id, tool, arguments, string_of(item.get("input")))
        if tool.startswith("request_user_input"):
            self.options.update(label for asked in arguments.get("questions") or () for label in labels_of(asked))
        if tool == "exec" and call_id not in self._open:
            self._scripts[call_id], self._script_reported = turn, False
        else:
            yield turn
        if (unanswered := self._open.get(call_id)) and unanswered.turn_key != call.turn_key:
            yield unanswered
        self._open[call_id] = call

    def output(self, place: Place, ts: datetime | None, item: dict[str, Any]) -> Iterator[Event]:
        call_id = str(item.get("call_id"))
        call = self._open.pop(call_id, None)
        result = read_output(call.tool if call else "", item.get("output"))
        if call is None:
            yield Turn(self._keys.for_call(call_id, "result"), place, "tool", "tool_result", result.text, ts)
            return
        if (reported := self._reported.pop(call_id, None)) and result.outcome == "ok":
            result = reported._replace(text=result.text)
        if script := self._scripts.pop(call_id, None):
            if self._script_reported and result.outcome == "ok":
                return  # The calls that it made were reported one by one, and it would only repeat them.
            yield script
        self._follow_process(call_id, call, result)
        yield from _end(place, ts, call, result)

    def report(self, place: Place, ts: datetime | None, tool: str, item: dict[str, Any]) -> Iterator[Event]:
        """The interface's account of a finished call. One whose id the model never used was made by a script."""
        call_id, result = str(item.get("call_id") or item["id"]), _reported_result(item)
        if call_id in self._open:
            if result.outcome != "unknown":
                self._reported[call_id] = result
        elif call_id not in self._known_ids:
            self._script_reported = True
            invocation = mapping_of(item.get("invocation", item))
            arguments = item if tool in _SHELLS else mapping_of(invocation.get("arguments"))
            patch = "\n".join(f"*** Update File: {path}" for path in _changed_paths(item))
            turn, call = self._begin(place, ts, call_id, string_of(invocation.get("tool")) or tool, arguments, patch)
            yield turn
            yield from _end(place, ts, call, result, timed=False)

    def unanswered(self) -> list[Event]:
        return [*self._scripts.values(), *self._open.values()]

    def _begin(
        self, place: Place, ts: datetime | None, call_id: str, tool: str, arguments: dict[str, Any], raw: str | None
    ) -> tuple[Turn, ToolCall]:
        command = _command_line(arguments.get("command") or arguments.get("cmd")) if tool in _SHELLS else None
        writes = []
        if tool == "apply_patch" or (command and command.startswith("apply_patch")):
            writes = patched_files(command or raw or text_of(arguments.get("input")))
            tool, command, text = "apply_patch", None, "\n".join(["apply_patch", *writes])
        else:
            text = command or describe_call(tool, {"input": raw} if raw else arguments)
        key = self._keys.for_call(call_id, text)
        folder = string_of(arguments.get("workdir") or arguments.get("cwd") or arguments.get("working_directory"))
        call = ToolCall(key, tool, command=command, cwd=folder or self.cwd, ts=ts, writes=writes)
        if command and (printed := _PRINTED_FILE.match(command)):
            call.reads = [printed[1]]
        self._known_ids.append(call_id)
        return Turn(key, place, "assistant", "tool_call", text, ts), call

    def _follow_process(self, call_id: str, call: ToolCall, result: Result) -> None:
        """A slow command ends in a later poll, which takes its command line so that the outcome counts once."""
        polled = self._polls.pop(call_id, None)
        if polled is None and result.process:
            self._running[result.process] = call
        elif polled and result.exit_code is not None and (started := self._running.pop(polled, None)):
            call.command, call.cwd = started.command, started.cwd


def _end(place: Place, ts: datetime | None, call: ToolCall, result: Result, timed: bool = True) -> Iterator[Event]:
    turn = Turn(f"{call.turn_key}:result", place, "tool", "tool_result", result.text, ts)
    complete(call, turn, result.outcome, result.exit_code)
    if not timed:
        call.seconds = None
    yield turn
    yield call


def _command_line(command: object) -> str | None:
    if not isinstance(command, list):
        return string_of(command)
    words = [str(word) for word in command]
    if len(words) >= 3 and words[-2] in _SCRIPT_FLAGS and words[0].removesuffix(".exe").endswith(("sh", "shell")):
        return words[-1]
    return "\n".join(words) if words[:1] == ["apply_patch"] else shlex.join(words)


def _changed_paths(item: dict[str, Any]) -> list[str]:
    return [change if isinstance(change, str) else change["path"] for change in item.get("changes") or ()]


def _reported_result(item: dict[str, Any]) -> Result:
    status, answer = str(item.get("status")).lower(), mapping_of(item.get("result"))
    error = mapping_of(item.get("error")).get("message") or answer.get("Err")
    answer = mapping_of(answer.get("Ok", answer))
    streams = [item.get("stdout"), item.get("stderr")]
    text = text_of(item.get("aggregated_output") or answer.get("content") or error or streams)
    if status == "declined":
        return Result("rejected", text)
    if isinstance(item.get("exit_code"), int):
        return exited(item["exit_code"], text)
    if status == "failed" or error or answer.get("isError") or item.get("success") is False:
        return Result("failed", text)
    return Result("ok" if status == "completed" or answer or item.get("success") else "unknown", text)
