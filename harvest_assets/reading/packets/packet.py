"""A packet: as much of a project as one reader takes in at once, with what is known of the project so far."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from math import ceil
from pathlib import Path
from typing import NamedTuple, TypeVar

from harvest_assets.reading.packets.lines import Line
from harvest_assets.store.ids import stable_id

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
