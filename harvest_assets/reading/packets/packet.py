"""A packet: as much of a project as one reader takes in at once, with what is known of the project so far."""

import re
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from itertools import groupby
from math import ceil
from pathlib import Path
from typing import NamedTuple, TypeVar

from harvest_assets.extract.chunking import shorten
from harvest_assets.extract.failures import recurring_failures
from harvest_assets.extract.ranker.cues import signals_in
from harvest_assets.extract.ranker.sentences import typed_sentences
from harvest_assets.models.withheld import without_account_names
from harvest_assets.store.ids import stable_id
from harvest_assets.store.lake_views import Database, stream_rows

# What a model sees of a project: all that the person typed, and the errors that recur. One line to a turn.

PROMPT_CHARS = 1000  # Of typed text. Nineteen prompts in twenty are shorter, and the rest are mostly pasted.
_PASTE_CHARS = 240
_LEAD_CHARS = 160
_REPLY_CHARS = 300  # A longer prompt brings its own context.
_ERROR_CHARS = 160
_COMMAND_CHARS = 120
_FULL_ERRORS = 4  # Further sessions with the same error show only its start and the command.
_LEAST_SCORE = 0.05  # Under it are the slips that agents make in any project.
_POINTS_BACK = re.compile(r"(?i)\b(?:no|not|nope|don.?t|stop|wait|why|that|those|instead|again|too|you)\b")
_FOLDERS = re.compile(r"(?<!\S)/(?:[^\s/]+/){3,}")
# A line must neither close the packet nor end the mark that keeps Harvest from mining it.
_MARKS = re.compile(r"(?i)<(?=\s*/?\s*packet|!-- harvest)")

_PROMPT_IDS = "SELECT transcript_id, turn_id FROM lake.turns WHERE speaker = 'human'"
_PROMPTS = f"""
WITH turns AS NOT MATERIALIZED (FROM lake.turns WHERE transcript_id IN (SELECT unnest($ids))),
prompts AS (
    SELECT *, lag(seq, 1, -1) OVER (PARTITION BY transcript_id ORDER BY seq) AS since FROM turns WHERE speaker = 'human'
),
words AS (
    SELECT transcript_id, seq, right(text, {2 * _LEAD_CHARS}) AS text FROM turns
    WHERE speaker = 'assistant' AND kind != 'tool_call' AND trim(text) != ''
),
calls AS (SELECT transcript_id, seq, left(text, {2 * _LEAD_CHARS}) AS text FROM turns WHERE kind = 'tool_call'),
stops AS (SELECT transcript_id, seq FROM turns WHERE kind = 'interruption')
SELECT p.turn_id, p.transcript_id, p.session_id, started_at, coalesce(headless, false), p.text,
    CASE WHEN words.seq > since THEN words.text END,
    CASE WHEN calls.seq > greatest(since, words.seq) AND (p.kind IN ('rejection', 'approval') OR stops.seq > calls.seq)
        THEN calls.text END
FROM prompts p
ASOF LEFT JOIN words ON words.transcript_id = p.transcript_id AND p.seq > words.seq
ASOF LEFT JOIN calls ON calls.transcript_id = p.transcript_id AND p.seq > calls.seq
ASOF LEFT JOIN stops ON stops.transcript_id = p.transcript_id AND p.seq > stops.seq
JOIN lake.sessions s ON s.session_id = p.session_id
ORDER BY started_at, p.session_id, p.transcript_id, p.seq
"""


class Line(NamedTuple):
    turn_id: str
    transcript_id: str
    session_id: str
    section: str  # Lines that share it stand under one heading: a session's prompts, or one error's sightings.
    heading: str
    text: str
    is_prompt: bool = True
    is_shortened: bool = False


def prompt_lines(db: Database, transcript_ids: Collection[str], read: Container[str]) -> Iterator[Line]:
    """The unread ones, oldest session first. `db` is busy until the last."""
    unread = {key for key, turn_id in stream_rows(db, _PROMPT_IDS) if key in transcript_ids and turn_id not in read}
    rows = stream_rows(db, _PROMPTS, {"ids": list(unread)}) if unread else ()
    for turn_id, key, session_id, started_at, headless, text, words, call in rows:
        if turn_id not in read and text.strip():
            said, is_shortened = _said(text)
            heading = _session_heading(started_at, headless)
            line = _lead(said, words, call) + said
            yield Line(turn_id, key, session_id, session_id, heading, line, True, is_shortened)


def error_lines(db: Database, project: str | None, read: Container[str]) -> Iterator[Line]:
    """One for each session in which a recurring error was met. With no project, those of all."""
    for failure in recurring_failures(db, *filter(None, [project])):
        heading = f"Error met in {len(failure.sightings)} sessions"
        unread = [one for one in failure.sightings if one.turn_id not in read] if failure.score >= _LEAST_SCORE else []
        for number, one in enumerate(unread):
            text = _failed(one.command, one.quote, one.worked_next, number < _FULL_ERRORS)
            yield Line(one.turn_id, one.transcript_id, one.session_id, failure.key, heading, text, False)


def as_data(text: str) -> str:
    """The text on one line, so that no text can pass for another line, and without the person's account name."""
    return _MARKS.sub("‹", " ".join(without_account_names(text).split()))


def _session_heading(started_at: datetime | None, headless: bool) -> str:
    return f"Session{f' of {started_at:%Y-%m-%d}' if started_at else ''}{', run by a script' if headless else ''}"


def _said(prompt: str) -> tuple[str, bool]:
    """A long prompt gives up what was pasted before what was typed."""
    whole = as_data(prompt)
    if len(whole) <= PROMPT_CHARS:
        return whole, False
    typed = as_data(" ".join(sentence.text for sentence in typed_sentences(prompt)))
    if 2 * len(typed) > len(whole):
        return shorten(typed, PROMPT_CHARS), True
    paste = _context("with pasted text", shorten(whole, _PASTE_CHARS if typed else 2 * _PASTE_CHARS))
    return (paste + shorten(typed, PROMPT_CHARS)).strip(), True


def _lead(said: str, words: str | None, call: str | None) -> str:
    """What the person was answering, where the prompt is a reaction that may not stand alone."""
    if call:
        return _context("at the agent's call", _FOLDERS.sub("", as_data(call))[:_COMMAND_CHARS])
    # The cues are English, so a short prompt in another script always gets its context.
    is_foreign = any(char.isalpha() and not char.isascii() for char in said)
    is_reaction = is_foreign or (len(said.split()) > 2 and bool(_POINTS_BACK.search(said) or signals_in(said)))
    if words and is_reaction and len(said) <= _REPLY_CHARS:
        end = as_data(words)
        return _context("agent", end if len(end) <= _LEAD_CHARS else "… " + end[-_LEAD_CHARS:].split(" ", 1)[-1])
    return ""


def _context(label: str, text: str) -> str:
    return f"[{label}: {text.replace('[', '(').replace(']', ')')}] "


def _failed(command: str | None, error: str, next_command: str | None, in_full: bool) -> str:
    parts = {
        "ran": shorten(as_data(command or ""), _COMMAND_CHARS if in_full else _COMMAND_CHARS // 2),
        "error": shorten(as_data(error), _ERROR_CHARS if in_full else _ERROR_CHARS // 2),
        "worked next": shorten(as_data(next_command or ""), _COMMAND_CHARS) if in_full else "",
    }
    return " | ".join(f"{label}: {text}" for label, text in parts.items() if text)


# About 50,000 tokens, or sixty busy sessions. A model can count only what it sees together.
PACKET_BYTES = 160_000
_BACKGROUND_SHARE = 0.15  # Of a packet's size, which the lessons and the written rules may each add to it.
_LINE_FRAME = 8  # The id and the line break.
_HEADING_FRAME = 50
T = TypeVar("T", "Lesson", "Written")


class Lesson(NamedTuple):
    learning_id: str
    status: str
    text: str
    session_ids: frozenset[str] = frozenset()  # Those that its words may come from.


class Written(NamedTuple):
    key: str  # The hash of the rule as its file has it.
    text: str


@dataclass
class Packet:
    packet_id: str
    project: str
    lines: Sequence[Line]
    lessons: Sequence[Lesson] = ()
    written: Sequence[Written] = ()
    not_shown: dict[str, int] = field(default_factory=dict)  # How many lessons and written rules had no room.

    @property
    def session_ids(self) -> set[str]:
        return {line.session_id for line in self.lines}.union(*(lesson.session_ids for lesson in self.lessons))

    def with_background(self, lessons: Sequence[Lesson], written: Sequence[Written], size: int) -> "Packet":
        """The packet with as many known lessons and written lines as fit. Both come most important first."""
        room = int(size * _BACKGROUND_SHARE)
        shown, rules = _fitting(lessons, room), _fitting(written, room)
        not_shown = {"lessons": len(lessons) - len(shown), "written": len(written) - len(rules)}
        return Packet(self.packet_id, self.project, self.lines, shown, rules, not_shown)

    def numbered(self) -> Iterator[tuple[str, str, Line]]:
        """Each line with its heading and its id."""
        sections = groupby(enumerate(self.lines, 1), lambda item: item[1].section)
        for section, (_, lines) in enumerate(sections, 1):
            yield from ((f"{section}. {line.heading}", f"L{number}", line) for number, line in lines)

    @property
    def text(self) -> str:
        parts = ["<packet>"]
        lessons = [f"{lesson.learning_id} ({lesson.status}) {lesson.text}" for lesson in self.lessons]
        written = [f"W{number} {rule.text}" for number, rule in enumerate(self.written, 1)]
        for name, title, rows in (("lessons", "Lessons so far", lessons), ("written", "Written rules", written)):
            more = self.not_shown.get(name)
            parts += [f"# {title}{f' ({more} more have no room)' if more else ''}", *rows] if rows else []
        for heading, lines in groupby(self.numbered(), lambda item: item[0]):
            parts += [f"# {heading}", *(f"{line_id} {line.text}" for _, line_id, line in lines)]
        return "\n".join([*parts, "</packet>"])


@cache
def instructions() -> str:
    return Path(__file__).with_name("instructions.md").read_text("utf-8")


def prompt_version() -> str:
    return stable_id(instructions(), length=8)


def size_for(text_bytes: int) -> int:
    """The size of packets whose whole text, with the lessons and the written rules, must fit in so many bytes."""
    return min(int(text_bytes / (1 + 2 * _BACKGROUND_SHARE)), PACKET_BYTES)


def cut(lines: Sequence[Line], size: int) -> Iterator[list[Line]]:
    """Into as few parts as `size` allows, and of like size: a small last part would show no recurrence."""
    costs = [
        len(line.text.encode()) + _LINE_FRAME + _HEADING_FRAME * (not n or line.section != lines[n - 1].section)
        for n, line in enumerate(lines)
    ]
    left, part, used = sum(costs), list[Line](), 0
    for line, cost in zip(lines, costs, strict=True):
        if part and (used + cost > size or used >= left / ceil(left / size)):
            yield part
            left, part, used = left - used, [], 0
        part.append(line)
        used += cost
    if part:
        yield part


def pages(text: str, most_bytes: int) -> list[str]:
    """Cut between lines, for an agent that limits what one tool call may return."""
    found, used = [list[str]()], 0
    for line in text.split("\n"):
        if (used := used + len(line.encode()) + 1) > most_bytes and found[-1]:
            found.append([])
            used = len(line.encode()) + 1
        found[-1].append(line)
    return ["\n".join(page) for page in found]


def _fitting(items: Iterable[T], room: int) -> list[T]:
    fitting = []
    for item in items:
        if (room := room - len(item.text.encode()) - 3 * _LINE_FRAME) < 0:
            break
        fitting.append(item)
    return fitting
