"""Gemini CLI: a log of changes to a list of messages, or an older single document, in `~/.gemini/tmp/`."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from pathlib import Path
from typing import IO, Any

from harvest_assets.sources.events import Event, Outcome, Record, SessionFacts, Skipped, Turn, TurnKind, Usage
from harvest_assets.sources.jsonl import json_value, read_document, read_records, read_settings
from harvest_assets.sources.protocol import Identity, Reader, Source
from harvest_assets.sources.reading import new_type
from harvest_assets.sources.speech import split_answer, without_apps_tags
from harvest_assets.sources.turn_maker import TurnMaker, result_of
from harvest_assets.sources.values import count_of, inside_tag, mapping_of, parse_time, string_of, text_of, texts_of
from harvest_assets.store.archive import UnreadableError, open_transcript

_WORKSPACE = re.compile(r"\*\*Workspace Directories:\*\*\s+- ([^\r\n]+)")
_EXIT_CODE = re.compile(r"^Exit Code: (-?\d{1,10})$", re.MULTILINE)
_REFERENCED_FILES = "--- Content from referenced files ---"
_CONTEXT = ("<session_context>", "<hook_context>", "<system_note>")
_UNTRUSTED = re.compile(r"\A<untrusted_context[^<>]*>\n(.*)\n</untrusted_context>", re.DOTALL)
_PLAN_FEEDBACK = "Plan rejected. User feedback: "
_STEERING = ("User steering update:", "User hints:")
_SUMMARY = ("<state_snapshot>", "<scratchpad>")
_SHELL_ECHO = "I ran the following shell command:"
_YES_OR_NO = {"options": ["Yes", "No"]}
_OUTCOMES: dict[object, Outcome] = {"success": "ok", "error": "failed", "cancelled": "cancelled"}
_AGE = re.compile(r"(\d{1,6})([hdwm])")
_HOURS = {"h": 1, "d": 24, "w": 7 * 24, "m": 30 * 24}


class GeminiSource(Source):
    name = "gemini"
    version = 2

    def roots(self, home: Path, env: Mapping[str, str]) -> list[Path]:
        return [Path(env.get("GEMINI_CLI_HOME") or home) / ".gemini" / "tmp"]

    def discover(self, root: Path) -> Iterable[Path]:
        return (path for path in root.glob("*/chats/**/*.json*") if path.suffix in (".json", ".jsonl"))

    def identify(self, path: Path, head: Iterator[Record]) -> Identity | None:
        if path.suffix != ".json":
            return _identity(path, head)
        with open_transcript(path) as stream:
            records = read_document(stream, "messages")
            if isinstance(header := next(records), Skipped):
                raise UnreadableError(header.reason)
            identity = _identity(path, iter([header, *(item for item in records if isinstance(item, Record))]))
        if identity:
            # Resuming writes a `.jsonl` copy beside it. Its messages keep their ids, and so count once.
            identity.document, identity.part = True, f"{identity.part}.json"
        return identity

    def records(self, stream: IO[bytes], identity: Identity) -> Iterator[Record | Skipped]:
        return read_document(stream, "messages") if identity.document else read_records(stream)

    def reader(self, identity: Identity) -> Reader:
        return GeminiReader(identity)

    def indexes(self, root: Path) -> list[Path]:
        return [root.parent / "projects.json"]

    def retention(self, root: Path) -> timedelta | None:
        general = mapping_of(read_settings(root.parent / "settings.json").get("general"))
        policy = mapping_of(general.get("sessionRetention"))
        age = _AGE.fullmatch(str(policy.get("maxAge", "30d")))
        return timedelta(hours=int(age[1]) * _HOURS[age[2]]) if age and policy.get("enabled", True) else None


def _identity(path: Path, head: Iterator[Record]) -> Identity | None:
    header = next((data for _, data in head if string_of(data.get("sessionId"))), None)
    if header is None:
        return None
    hashed = string_of(header.get("projectHash"))
    identity = Identity(header["sessionId"], started_at=parse_time(header.get("startTime")), workspace=hashed)
    if header.get("kind") == "subagent":
        identity.subagent = True
        if path.parent.parent.name == "chats":
            identity.session_id, identity.part = path.parent.name, header["sessionId"]
    workspace = None
    for _, data in head:
        for message in map(mapping_of, _replaced_history(data) or [data]):
            if (text := text_of(message.get("content"))).startswith(_CONTEXT) and (found := _WORKSPACE.search(text)):
                workspace = workspace or found[1]
            elif "type" in message:
                identity.cwd = _registered_folder(path, hashed) or workspace
                return identity
    return None  # The CLI was opened, and nothing has been said.


def _registered_folder(path: Path, hashed: str | None) -> str | None:
    project = next((folder.parent for folder in path.parents if folder.name == "chats"), None)
    if project is None:
        return None
    if (marker := project / ".project_root").is_file():
        return marker.read_text("utf-8-sig").strip()
    for folder, name in mapping_of(read_settings(project.parent.parent / "projects.json").get("projects")).items():
        if name == project.name or hashlib.sha256(folder.encode()).hexdigest() == hashed:
            return folder
    return None


def _replaced_history(data: dict[str, Any]) -> list[Any]:
    messages = mapping_of(data.get("$set")).get("messages")
    return messages if isinstance(messages, list) else []


class GeminiReader(Reader):
    """Keeps the last version of every appended message. A faithful replay would lose what was rewound or compacted."""

    def __init__(self, identity: Identity) -> None:
        self._turns, self._session = TurnMaker(identity), identity.session_id
        self._messages: dict[str, list[Event]] = {}

    def feed(self, record: Record) -> Iterable[Event]:
        data = record.data
        if data.get("type") in ("user", "gemini", "info", "warning", "error"):
            self._keep(record, data)
        elif "type" in data or not data.keys() & {"sessionId", "$set", "$rewindTo"}:
            return [new_type(record)]
        for message in map(mapping_of, _replaced_history(data)):
            if message.get("type") == "user" and text_of(message.get("content")).lstrip().startswith(_SUMMARY):
                self._keep(record, message)
        return [SessionFacts(title=title)] if (title := string_of(data.get("$set", data).get("summary"))) else ()

    def finish(self) -> Iterable[Event]:
        return (event for events in self._messages.values() for event in events)

    def _keep(self, record: Record, message: dict[str, Any]) -> None:
        key = str(message["id"])
        read = self._reply if message["type"] == "gemini" else self._speech
        self._messages[key] = list(read(record, message, key))

    def _speech(self, record: Record, message: dict[str, Any], key: str) -> Iterator[Event]:
        ts = parse_time(message.get("timestamp"))
        parts = texts_of(message.get("displayContent") or message["content"])
        typed = [without_apps_tags(part) if part.lstrip().startswith(_CONTEXT) else part for part in parts]
        text = "\n".join(filter(None, typed)).strip()
        if kind := _harness_kind(message["type"], text):
            for turn in self._turns.say(record, "harness", kind, text, ts, key):
                turn.action = "shell" if kind == "shell" else None
                yield turn
        elif text.startswith(_STEERING):
            yield from self._turns.say(record, "human", "queued", inside_tag(text, "user_input") or "", ts, key)
        else:
            yield from self._turns.say(record, "human", "prompt", text.partition(_REFERENCED_FILES)[0], ts, key)
            # Only `gemini -p` joins a hook's context to the prompt. Nothing else in the file tells that mode.
            if parts and typed[0] and parts[0].startswith("<hook_context>"):
                yield SessionFacts(headless=True)

    def _reply(self, record: Record, message: dict[str, Any], key: str) -> Iterator[Event]:
        ts, model = parse_time(message.get("timestamp")), string_of(message.get("model"))
        yield from self._turns.say(record, "assistant", "message", text_of(message.get("content")), ts, key)
        yield SessionFacts(model=model)
        if tokens := mapping_of(message.get("tokens")):
            sent, cached, output, thoughts = (
                count_of(tokens.get(n)) for n in ("input", "cached", "output", "thoughts")
            )
            yield Usage(f"{self._session}:{key}", model, ts, max(sent - cached, 0), output + thoughts, cached)
        for number, used in enumerate(message.get("toolCalls") or ()):
            tool, arguments = string_of(used.get("name")) or "unknown", mapping_of(used.get("args"))
            command = string_of(arguments.get("command")) if tool == "run_shell_command" else None
            turn, call = self._turns.call(record, tool, arguments, command, ts, f"{key}.{number}")
            if path := string_of(arguments.get("file_path") or arguments.get("absolute_path")):
                call.reads = [path] if tool == "read_file" else []
                call.writes = [path] if tool in ("write_file", "replace") else []
            yield turn
            if outcome := _OUTCOMES.get(used.get("status")):
                output_text = _output(used.get("result"))
                codes = _EXIT_CODE.findall(output_text) if command else []
                done = parse_time(used.get("timestamp"))
                if tool == "exit_plan_mode" and output_text.startswith("Plan rejected."):
                    outcome = "rejected"
                result = result_of(record, call, output_text, outcome, int(codes[-1]) if codes else None, done)
                yield result
                for index, (kind, words) in enumerate(_typed_in(result, tool, arguments)):
                    yield from self._turns.say(record, "human", kind, words, done, f"{key}.{number}.{index}")
            yield call


def _typed_in(result: Turn, tool: str, arguments: dict[str, Any]) -> Iterator[tuple[TurnKind, str]]:
    """The person's words in a tool's result. One that holds a picked option is marked."""
    if tool == "exit_plan_mode" and result.text.startswith(_PLAN_FEEDBACK):
        yield "rejection", result.text.removeprefix(_PLAN_FEEDBACK).rsplit("\n\nThe plan is stored at: ", 1)[0]
    elif tool == "ask_user":
        questions = {str(index): mapping_of(each) for index, each in enumerate(arguments.get("questions") or ())}
        for index, answer in mapping_of(mapping_of(json_value(result.text)).get("answers")).items():
            question = questions.get(index, {})
            words, picked = split_answer(text_of(answer), _YES_OR_NO if question.get("type") == "yesno" else question)
            if picked:
                result.action = "choice"
            yield "answer", words


def _harness_kind(message_type: str, text: str) -> TurnKind | None:
    if message_type == "user":
        return "compaction" if text.startswith(_SUMMARY) else "shell" if text.startswith(_SHELL_ECHO) else None
    return "error" if message_type == "error" else "interruption" if text == "Request cancelled." else "notice"


def _output(result: object) -> str:
    parts = result if isinstance(result, list) else [result]
    responses = (mapping_of(mapping_of(mapping_of(part).get("functionResponse")).get("response")) for part in parts)
    text = text_of([response.get("error") or response.get("output") for response in responses]) or text_of(result)
    return _UNTRUSTED.sub(r"\1", text)
