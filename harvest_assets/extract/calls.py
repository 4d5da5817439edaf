"""Tool calls that have ended, each with its result and the error that it shows."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from harvest_assets.extract.commands import Step, steps_of
from harvest_assets.extract.protocol import SeenTurn
from harvest_assets.extract.signatures import ErrorSignature, error_signature

_EDITORS = re.compile(r"edit|write(?!_stdin)|patch|replace|code_action", re.IGNORECASE)
_NOT_EDITORS = frozenset({"TodoWrite", "write_todos"})
_PATH_ARGUMENT = re.compile(r"^(?:file_path|path|absolute_path): (.+)", re.MULTILINE)


@dataclass
class Call:
    turn: SeenTurn  # For a slow command, the poll that saw it end.
    began: SeenTurn
    output: str

    @property
    def command(self) -> str:
        return self.turn.command or ""

    @cached_property
    def steps(self) -> list[Step]:
        return steps_of(self.command)

    @cached_property
    def path(self) -> str:
        """The file that a tool other than the shell was given."""
        found = None if self.command else _PATH_ARGUMENT.search(self.turn.text)
        return found[1] if found else ""

    @cached_property
    def error(self) -> ErrorSignature | None:
        if re.search(r"web.?fetch", self.turn.tool or "", re.IGNORECASE):  # Sites turn robots away all the time.
            return None
        return error_signature(self.turn.command, self.output, self.turn.outcome == "failed", self.path)

    @property
    def worked(self) -> bool:
        return self.turn.outcome == "ok" and not self.error

    @property
    def edits(self) -> bool:
        tool = self.turn.tool or ""
        return not self.command and self.worked and bool(_EDITORS.search(tool)) and tool not in _NOT_EDITORS


def finished_calls(turns: Iterable[SeenTurn]) -> Iterator[Call]:
    """In the order in which their results came."""
    pairing = Pairing()
    return filter(None, map(pairing.add, turns))


class Pairing:
    """Takes a transcript's turns one by one, and gives each call back with its result."""

    def __init__(self) -> None:
        self._running: dict[str, SeenTurn] = {}
        self._awaited: dict[str, tuple[SeenTurn, SeenTurn]] = {}

    def add(self, turn: SeenTurn) -> Call | None:
        if turn.kind != "tool_call":
            found = self._awaited.pop(turn.turn_id, None)
            return Call(*found, turn.text) if found else None
        if turn.outcome == "unknown" and turn.command:
            if turn.command not in self._running or turn.command.startswith(turn.text[:40]):
                self._running[turn.command] = turn
        elif turn.outcome in ("ok", "failed"):
            start = self._running.pop(turn.command or "", turn)
            began = start if start.text != turn.text else turn
            if not turn.result_turn_id:
                return Call(turn, began, "")
            self._awaited[turn.result_turn_id] = turn, began
        return None
