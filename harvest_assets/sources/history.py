"""Prompt histories: one line per prompt, of every session and project. They stand in for deleted transcripts."""

import re
from collections.abc import Iterable

from harvest_assets.sources.events import Event, Record, Skipped
from harvest_assets.sources.protocol import Identity, Reader
from harvest_assets.sources.turn_maker import TurnMaker
from harvest_assets.sources.values import is_command, mapping_of, parse_time, string_of
from harvest_assets.store.ids import stable_id

HISTORY_FILE = "history.jsonl"
_PASTE = re.compile(r"\[Pasted text #(\d+)(?: \+\d+ lines)?\]")


def history_owner(record: Record | Skipped, session_field: str, folder_field: str) -> Identity | None:
    """A line that does not name its folder is nobody's: it could be an untracked project's."""
    if isinstance(record, Skipped):
        raise ValueError(record.reason)
    typed, cwd, time = record.data["display"].strip(), record.data[folder_field], parse_time(record.data["timestamp"])
    if not time or not string_of(cwd):
        raise ValueError("no time or no folder")
    if not typed or is_command(typed):
        return None
    folder = stable_id(cwd, length=8)
    if session_id := string_of(record.data.get(session_field)):
        return Identity(session_id, f"history-{folder}", cwd, time, stand_in="session")
    return Identity(f"history-{time:%Y%m%d}-{folder}", "history", cwd, time, stand_in="day")


class HistoryReader(Reader):
    def __init__(self, identity: Identity) -> None:
        self._turns = TurnMaker(identity)

    def feed(self, record: Record) -> Iterable[Event]:
        pastes = dict(mapping_of(record.data.get("pastedContents")))

        def pasted(mention: re.Match[str]) -> str:
            return string_of(mapping_of(pastes.pop(mention[1], None)).get("content")) or mention[0]

        text = _PASTE.sub(pasted, record.data["display"])
        return self._turns.say(record, "human", "prompt", text, parse_time(record.data["timestamp"]))
