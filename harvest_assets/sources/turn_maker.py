"""Makes a reader's turns and tool calls, with keys that survive growth and rewriting."""

import re
from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from harvest_assets.sources.events import Outcome, Record, Speaker, ToolCall, Turn, TurnKind
from harvest_assets.sources.protocol import Identity
from harvest_assets.sources.values import describe_call, seconds_between
from harvest_assets.store.ids import stable_id
from harvest_assets.store.own_output import PAUSED, stopped_command

_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.MULTILINE)


class TurnMaker:
    """A turn is known by the record's own `key`, or else by its time, its text and how often those came before."""

    def __init__(self, identity: Identity) -> None:
        self._identity = identity
        self._seen: Counter[str] = Counter()

    def say(
        self, record: Record, speaker: Speaker, kind: TurnKind, text: str, ts: datetime | None = None, key: str = ""
    ) -> list[Turn]:
        """One turn, or none if the text is blank. In a subagent's file, the user is the parent agent."""
        if speaker == "human" and self._identity.subagent:
            speaker, kind = "harness", "delegation"
        text = text.strip()
        return [Turn(self._key(key, kind, ts, text), record.place, speaker, kind, text, ts)] if text else []

    def call(
        self,
        record: Record,
        tool: str,
        arguments: Mapping[str, Any],
        command: str | None = None,
        ts: datetime | None = None,
        key: str = "",
    ) -> tuple[Turn, ToolCall]:
        text = command or describe_call(tool, arguments)
        turn = Turn(self._key(key, "tool_call", ts, text), record.place, "assistant", "tool_call", text, ts)
        return turn, ToolCall(turn.key, tool, command=command, ts=ts)

    def _key(self, key: str, *content: object) -> str:
        if not key:
            hashed = stable_id(self._identity.part, *content)
            self._seen[hashed] += 1
            key = f"{hashed}.{self._seen[hashed]}"
        return f"{self._identity.session_id}:{key}"


def patched_files(patch: str) -> list[str]:
    """The files that an `apply_patch` call changes."""
    return [path.strip() for path in _PATCHED_FILE.findall(patch)]


def result_of(
    record: Record, call: ToolCall, output: str, outcome: Outcome, exit_code: int | None, ts: datetime | None = None
) -> Turn:
    """The turn that answers a call, which is completed too."""
    turn = Turn(f"{call.turn_key}:result", record.place, "tool", "tool_result", output.strip(), ts)
    complete(call, turn, outcome, exit_code)
    return turn


def complete(call: ToolCall, result: Turn, outcome: Outcome, exit_code: int | None) -> None:
    """An agent's own status often says only that the shell ran, so a non-zero exit code overrules `ok`."""
    call.outcome = "failed" if exit_code and outcome == "ok" else outcome
    if call.outcome == "failed" and exit_code is None and (stopped := stopped_command(result.text)):
        call.outcome, call.command = "prevented", call.command or stopped
    elif call.outcome == "failed" and exit_code is None and PAUSED in result.text:
        call.outcome = "cancelled"
    call.result_key, call.exit_code, call.output_chars = result.key, exit_code, len(result.text)
    call.seconds = seconds_between(call.ts, result.ts)
    if call.outcome != "ok":
        call.reads, call.writes = [], []
