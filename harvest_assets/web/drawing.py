"""Places the marks of a lesson's two pictures. The templates draw them as SVG."""

from dataclasses import dataclass
from datetime import datetime

from harvest_assets.curate.impact import Impact, Point
from harvest_assets.curate.search import Trace, relation_in_words
from harvest_assets.store.lineage import Row

MOST_CANDIDATES = 12
WIDTH, BOX_WIDTH, BOX_HEIGHT = 400, 112, 38
_ROW, _TRUNK, _COLUMNS = 50, 10, (28, 158, 287)


@dataclass(frozen=True)
class Box:
    x: int
    y: int
    title: str
    detail: str
    lesson: str | None = None  # What a click opens: a lesson, or a session at a turn.
    session: str | None = None
    turn: str | None = None


@dataclass(frozen=True)
class Graph:
    boxes: list[Box]
    arrows: list[str]  # SVG paths.
    height: int
    left_out: int


@dataclass(frozen=True)
class Timeline:
    marks: list[tuple[float, Point]]  # Each with its distance from the left, in percent.
    delivered: float | None
    start: datetime
    end: datetime


def provenance_graph(trace: Trace, learning: Row) -> Graph:
    """The lesson on top. Below it, its candidates with their turns and sessions, then the lessons it relates to."""
    boxes, arrows, y = [Box(1, 1, "lesson", learning["learning_id"])], [], 1 + _ROW
    for candidate in trace.candidates[-MOST_CANDIDATES:]:
        first, second, third = _COLUMNS
        box = Box(first, y, f"{candidate['origin']} {candidate['kind']}", f"{candidate['ts'].astimezone():%Y-%m-%d}")
        boxes.append(box)
        arrows.append(_branch(box))
        if session_id := candidate["session_id"]:
            session = Box(third, y, f"{candidate['agent']} session", session_id[:8], session=session_id)
            for row, quote in enumerate(candidate["quotes"]):
                labels = f"{quote['speaker']} turn", f"line {quote['line']}"
                turn = Box(second, y + row * _ROW, *labels, session=session_id, turn=quote["turn_id"])
                boxes.append(turn)
                arrows += [_between(box, turn), _between(turn, session)]
            boxes.append(session)
        y += _ROW * max(len(candidate["quotes"]), 1)
    for other in trace.related:
        boxes.append(box := Box(_COLUMNS[0], y, relation_in_words(other), other["learning_id"], other["learning_id"]))
        arrows.append(_branch(box))
        y += _ROW
    return Graph(boxes, arrows, y, max(len(trace.candidates) - MOST_CANDIDATES, 0))


def timeline(impact: Impact) -> Timeline | None:
    if not impact.timeline or (len(impact.timeline) == 1 and not impact.delivered_at):
        return None  # One moment makes no line.
    moments = [point.started_at for point in impact.timeline] + ([impact.delivered_at] if impact.delivered_at else [])
    start, end = min(moments), max(moments)

    def percent(moment: datetime) -> float:
        return round(2 + 96 * ((moment - start) / (end - start) if end > start else 0), 2)

    marks = [(percent(point.started_at), point) for point in impact.timeline]
    return Timeline(marks, percent(impact.delivered_at) if impact.delivered_at else None, start, end)


def _branch(box: Box) -> str:
    return f"M{_TRUNK} {1 + BOX_HEIGHT} V{box.y + BOX_HEIGHT // 2} H{box.x}"


def _between(left: Box, right: Box) -> str:
    edge, middle = left.x + BOX_WIDTH, BOX_HEIGHT // 2
    return f"M{edge} {left.y + middle} H{edge + 6} V{right.y + middle} H{right.x}"
