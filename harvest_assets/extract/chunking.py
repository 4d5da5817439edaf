"""Cuts a transcript into chunks. Each cut depends only on what came before it, so growth moves none."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

OVERLAP_TURNS = 5
_TOOL_CHARS = 200


class Spoken(NamedTuple):
    turn_id: str
    seq: int
    speaker: str
    kind: str
    text: str


class _Line(NamedTuple):
    turn: Spoken
    text: str
    tokens: int


@dataclass(frozen=True)
class Chunk:
    turns: list[Spoken]
    overlap: int
    text: str


def estimate_tokens(text: str) -> int:
    return (len(text) + 3) // 4


def shorten(text: str, limit: int) -> str:
    """Keeps the head and the tail, where commands put their errors."""
    return text if len(text) <= limit else f"{text[: limit // 2]} … {text[-(limit // 2) :]}"


def cut_chunks(turns: Iterable[Spoken], max_tokens: int, count_tokens: Callable[[str], int]) -> Iterator[Chunk]:
    # No turn may take more than an eighth of a chunk, so the overlap always leaves room for new ones.
    speech_chars = max_tokens * 4 // 8
    lines: list[_Line] = []
    overlap = tokens = 0
    for turn in turns:
        is_speech = turn.speaker == "human" or turn.kind == "message"
        text = f"{turn.speaker}: {shorten(turn.text, speech_chars if is_speech else _TOOL_CHARS)}\n"
        line = _Line(turn, text, count_tokens(text))
        if tokens + line.tokens > max_tokens and len(lines) > overlap:
            yield _chunk(lines, overlap)
            lines = lines[-OVERLAP_TURNS:]
            overlap, tokens = len(lines), sum(kept.tokens for kept in lines)
        lines.append(line)
        tokens += line.tokens
    if len(lines) > overlap:
        yield _chunk(lines, overlap)


def _chunk(lines: list[_Line], overlap: int) -> Chunk:
    return Chunk([line.turn for line in lines], overlap, "".join(line.text for line in lines))
