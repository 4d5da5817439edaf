"""Packs the lines that no model has read into excerpts, one for each call."""

import re
from collections import deque
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

from harvest_assets.extract.chunking import shorten
from harvest_assets.extract.excerpts.lines import PROMPT_CHARS, Line
from harvest_assets.extract.models.account_names import without_account_names

MAX_LINES = 300  # With the two tags.
MAX_CHARS = 24_000
_CONTEXT_LINES = 3
_CONTEXT_CHARS = 600
_TAG = re.compile(r"<(?=\s*/?\s*transcript)", re.IGNORECASE)


@dataclass
class Excerpt:
    turn_ids: list[str] = field(default_factory=list)  # Line `t1` is the first.
    context_lines: int = 0
    prompts: int = 0
    shortened_prompts: int = 0
    last_turn_at: datetime | None = None
    is_worth_a_call: bool = False
    _lines: list[str] = field(default_factory=list)
    _chars: int = 0

    @property
    def text(self) -> str:
        return "\n".join(["<transcript>", *self._lines, "</transcript>"])

    def has_room(self, line: Line) -> bool:
        return len(self._lines) + 2 < MAX_LINES and self._chars + min(line.chars, len(line.turn.text)) <= MAX_CHARS

    def add_context(self, line: Line) -> None:
        self._append(line.turn.turn_id, f"(earlier) {line.label}", _shown(line, min(line.chars, _CONTEXT_CHARS)))
        self.context_lines += 1

    def add(self, line: Line) -> None:
        self._append(line.turn.turn_id, line.label, _shown(line, line.chars))
        self.is_worth_a_call |= line.is_worth_a_call
        self.last_turn_at = line.turn.ts or self.last_turn_at
        if line.turn.speaker == "human":
            self.prompts += 1
            self.shortened_prompts += len(" ".join(line.turn.text.split())) > PROMPT_CHARS

    def _append(self, turn_id: str, label: str, text: str) -> None:
        self.turn_ids.append(turn_id)
        self._lines.append(f"t{len(self.turn_ids)} {label}: {text}" if text else f"t{len(self.turn_ids)} {label}")
        self._chars += len(self._lines[-1])


def cut_excerpts(lines: Iterable[Line], already_read: Container[str] = ()) -> Iterator[Excerpt]:
    """The agent's words alone are no reason for a call: they go with whatever the person says next."""
    recent: deque[Line] = deque(maxlen=_CONTEXT_LINES)
    excerpt = Excerpt()
    for line in lines:
        if line.turn.turn_id not in already_read:
            if not excerpt.has_room(line):
                yield excerpt
                excerpt = Excerpt()
            for earlier in () if excerpt.turn_ids else recent:
                excerpt.add_context(earlier)
            excerpt.add(line)
        recent.append(line)
    if excerpt.is_worth_a_call:
        yield excerpt


def _shown(line: Line, chars: int) -> str:
    """On one line and without the tags, so that no text can pass for another speaker's or end the data."""
    text = " ".join(without_account_names(line.turn.text).split()) if chars else ""
    return _TAG.sub("‹", shorten(text, chars))
