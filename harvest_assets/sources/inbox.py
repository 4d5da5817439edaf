"""Harvest's own format, which any program can write: see docs/inbox.md."""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path

from harvest_assets.sources.events import Event, Record, SessionFacts, Skipped, Speaker, TurnKind
from harvest_assets.sources.protocol import Identity, Reader, Source
from harvest_assets.sources.reading import unknown
from harvest_assets.sources.turn_maker import TurnMaker, result_of
from harvest_assets.sources.values import integer_of, parse_time, string_of, time_in_keys
from harvest_assets.store.archive import UnreadableError

# Notepad adds `.txt`. Any other ending, such as `.tmp`, may be that of a file still being written.
_JSON_NAME = re.compile(r"\.(?:jsonl?|ndjson)(?:\.txt|(?P<packed>\.(?:gz|zst|zip|bz2|xz)))?$", re.IGNORECASE)
_SPEECH: dict[str, tuple[Speaker, TurnKind]] = {
    "human": ("human", "prompt"),
    "assistant": ("assistant", "message"),
    "harness": ("harness", "notice"),
}


class InboxSource(Source):
    name = "inbox"
    version = 2
    needs_tracking = False

    def roots(self, home: Path, env: Mapping[str, str]) -> list[Path]:
        # Not in the store, where nothing outside the archive may be unredacted.
        return [Path(env.get("HARVEST_INBOX") or home / ".harvest" / "inbox").expanduser().absolute()]

    def discover(self, root: Path) -> Iterable[Path]:
        return (path for path in root.glob("**/*") if _JSON_NAME.search(path.name) and not path.name.startswith("._"))

    def is_shared(self, path: Path) -> bool:
        return bool((found := _JSON_NAME.search(path.name)) and not found["packed"])

    def identify(self, path: Path, head: Iterator[Record]) -> Identity | None:
        if (found := _JSON_NAME.search(path.name)) and found["packed"]:
            raise UnreadableError("it is compressed; unpack it")
        return None

    def owner(self, path: Path, record: Record | Skipped, previous: Identity | None) -> Identity | None:
        data = record.data if isinstance(record, Record) else {}
        session_id = data.get("session_id")
        if type(session_id) in (str, int) and session_id != "" and "speaker" in data:
            return Identity(str(session_id), cwd=string_of(data.get("cwd")), started_at=parse_time(data.get("ts")))
        if previous is None:
            raise ValueError("no session")
        return previous

    def reader(self, identity: Identity) -> Reader:
        return InboxReader(identity)


class InboxReader(Reader):
    def __init__(self, identity: Identity) -> None:
        self._turns = TurnMaker(identity)

    def feed(self, record: Record) -> Iterator[Event]:
        data = record.data
        speaker, text, ts = str(data.get("speaker")).strip().lower(), data.get("text"), parse_time(data.get("ts"))
        if not isinstance(text, str):
            yield unknown(record, "`text` is missing or not a string")
        elif speaker == "tool":
            yield from self._tool(record, text, ts)
        elif speaker in _SPEECH:
            for turn in self._turns.say(record, *_SPEECH[speaker], text, time_in_keys(data.get("ts"))):
                turn.ts = ts
                yield turn
        else:
            yield unknown(record, "`speaker` is not human, assistant, tool or harness")
        if data.get("ts") and not ts:
            yield unknown(
                record, "`ts` is not a time, or could mean several: write it as ISO 8601; the rest of the line was read"
            )
        yield SessionFacts(
            agent_version=string_of(data.get("agent")),
            branch=string_of(data.get("branch")),
            model=string_of(data.get("model")),
            headless=True if data.get("headless") is True else None,
        )

    def _tool(self, record: Record, output: str, ts: datetime | None) -> Iterable[Event]:
        data = record.data
        command = string_of(data.get("command"))
        tool = string_of(data.get("tool")) or ("shell" if command else "unknown")
        turn, call = self._turns.call(record, tool, {}, command, ts)
        call.reads, call.writes = _paths(data.get("reads")), _paths(data.get("writes"))
        exit_code = integer_of(data.get("exit_code"))
        return (
            turn,
            result_of(record, call, output, "failed" if data.get("failed") is True else "ok", exit_code, ts),
            call,
        )


def _paths(value: object) -> list[str]:
    return [path for path in value if string_of(path)] if isinstance(value, list) else []
