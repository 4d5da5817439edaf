"""Which turns a model sees: all that the person said, what they answered, and commands that failed."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from harvest_assets.extract.protocol import SeenTurn

PROMPT_CHARS = 12_000  # Longer prompts are mostly pasted. They keep their head and tail.
_CONCLUSION_CHARS = 900
_DIAGNOSIS_CHARS = 400
_CALL_CHARS = 200
_ERROR_CHARS = 300


class Line(NamedTuple):
    turn: SeenTurn
    label: str
    chars: int  # How much of the turn is shown.

    @property
    def is_worth_a_call(self) -> bool:
        return self.turn.speaker in ("human", "tool")


def lines_of(turns: Iterable[SeenTurn]) -> Iterator[Line]:
    picker = _Picker()
    for turn in turns:
        yield from picker.take(turn)
    yield from picker.lead_up(with_call=False)


class _Picker:
    def __init__(self) -> None:
        self._message: SeenTurn | None = None  # The agent's latest words and call, if not yet shown.
        self._call: SeenTurn | None = None
        self._errors: set[str | None] = set()  # The results of failed commands, still to come.
        self._wants_retry = self._wants_diagnosis = False

    def take(self, turn: SeenTurn) -> Iterator[Line]:
        if turn.speaker == "human" or turn.kind == "interruption":
            yield from self.lead_up(with_call=turn.kind != "prompt")
            yield _from_person(turn)
        elif turn.kind == "tool_call":
            yield from self._take_call(turn)
        elif turn.turn_id in self._errors:
            self._errors.remove(turn.turn_id)
            self._wants_retry = self._wants_diagnosis = True
            yield Line(turn, "error", _ERROR_CHARS)
        elif turn.speaker == "assistant" and turn.text.strip():
            yield from self._diagnosis()
            self._message, self._call = turn, None

    def lead_up(self, with_call: bool) -> Iterator[Line]:
        """What the person had before them when they spoke."""
        if self._message:
            yield Line(self._message, "agent", _CONCLUSION_CHARS)
        if self._call and with_call:
            yield Line(self._call, "agent called", _CALL_CHARS)
        self._message = self._call = None
        self._wants_retry = self._wants_diagnosis = False

    def _take_call(self, turn: SeenTurn) -> Iterator[Line]:
        # Only commands: when an editing tool fails, that is the agent's slip and says nothing of the project.
        failed, retried = turn.outcome == "failed", turn.outcome == "ok" and self._wants_retry
        if not turn.command or not (failed or retried):
            self._call = turn
            return
        yield from self._diagnosis()
        self._message = self._call = None
        self._wants_retry = False
        self._errors |= {turn.result_turn_id} if failed else set()
        yield Line(turn, "agent ran, and it failed" if failed else "agent ran next, without error", _CALL_CHARS)

    def _diagnosis(self) -> Iterator[Line]:
        """The agent's first words after an error."""
        if self._message and self._wants_diagnosis:
            self._wants_diagnosis = False
            yield Line(self._message, "agent", _DIAGNOSIS_CHARS)


def _from_person(turn: SeenTurn) -> Line:
    if turn.speaker != "human":
        return Line(turn, "the person stopped the agent", 0)
    return Line(turn, "person, refusing that call" if turn.kind == "rejection" else "person", PROMPT_CHARS)
