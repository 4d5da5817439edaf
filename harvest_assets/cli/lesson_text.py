"""Lessons as the terminal shows them."""

import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import click

from harvest_assets.cli.output import note, one_line, show, show_json
from harvest_assets.curate.scope import scope_name
from harvest_assets.store.phrases import counted, plain

if TYPE_CHECKING:
    from harvest_assets.curate.decisions import Outcome

Row = dict[str, Any]
_WIDEST = 110
_DONE = {
    "promote": "Promoted",
    "reject": "Rejected",
    "edit": "Edited",
    "keep_both": "Kept",
    "split": "Split off",
    "merge": "Joined into",
}


def say(text: object, first: str = "", *, bold: bool = False, dim: bool = False) -> None:
    """One paragraph after the label `first`. It loses its line breaks, so it cannot pose as Harvest's own lines."""
    line = " ".join(plain(text).split())
    if sys.stdout.isatty():
        width = max(min(shutil.get_terminal_size().columns, _WIDEST) - len(first) - 1, 20)
        line = f"\n{' ' * len(first)}".join(textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False))
    click.echo(first + click.style(line, bold=bold or None, dim=dim or None))


def day(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d}"


def facts(lesson: Row) -> str:
    """One line on a row of `learnings`."""
    said = f"{counted(lesson['sessions'], 'session')}, last " if lesson["sessions"] else "added "
    marks = {
        "stale": lesson["stale"],
        "already in the rule files": lesson["known"],
        f"conflicts with {', '.join(lesson['conflicts'])}": lesson["conflicts"],
    }
    return " · ".join(
        [
            lesson["status"] if lesson["status"] != "pending" else f"pending, {lesson['confidence']}",
            lesson["kind"],
            said + day(lesson["last_seen"]),
            scope_name(lesson["project"]),
            *(mark for mark, applies in marks.items() if applies),
        ]
    )


def show_lessons(lessons: Sequence[Row], limit: int, as_json: bool, when_empty: str) -> None:
    listed = lessons[: limit or None]
    if as_json:
        show_json(listed)
    elif not listed:
        show(when_empty)
    else:
        for lesson in listed:
            label = f"{lesson['learning_id']}  "
            say(lesson["text"], label)
            say(facts(lesson), " " * len(label), dim=True)
    note_limit(limit, len(lessons), "lessons")


def note_limit(limit: int, total: int, nouns: str) -> None:
    if 0 < limit < total:
        note(f"Showing {limit:,} of {total:,} {nouns}. For all: --limit 0")


def show_evidence(candidate: Row, indent: str) -> None:
    """What the agent had just done, then the quotes, then their file and lines."""
    if candidate["context"]:
        say(candidate["context"], f"{indent}before  ", dim=True)
    for quote in candidate["quotes"]:
        say(f"“{quote['quote']}”", f"{indent}{_speaker_label(quote['speaker'], candidate):8}")
    for path, quotes in groupby(candidate["quotes"], itemgetter("source_path")):
        lines = dict.fromkeys(str(quote["line"]) for quote in quotes)
        say(f"{path}:{', '.join(lines)}", f"{indent}{'at':8}", dim=True)
    if candidate["session_id"] is None:
        say(f"proposed by {candidate['proposed_by']}" if candidate["proposed_by"] else "added by hand", indent)


def _speaker_label(speaker: str, candidate: Row) -> str:
    if speaker == "human":
        return "script" if candidate["headless"] else "they" if candidate["imported"] else "you"
    return "agent" if speaker == "assistant" else speaker


def confirm_retiring(rivals: dict[str, str]) -> None:
    """Before a promotion, names the promoted lessons that it would end. In a terminal, the person may refuse."""
    for key, text in rivals.items():
        note(f"This supersedes {key}, which contradicts it: {one_line(text)}")
    if rivals and sys.stdin.isatty() and sys.stdout.isatty():
        click.confirm("Promote it?", default=True, abort=True, err=True)


def show_outcome(outcome: "Outcome", as_json: bool = False) -> None:
    if as_json:
        show_json(outcome)
    else:
        for label, text in _outcome_lines(outcome):
            say(text, label)


def _outcome_lines(outcome: "Outcome") -> Iterator[tuple[str, str]]:
    if outcome.action in _DONE:
        where = f" for {scope_name(outcome.project)}" if outcome.action == "promote" else ""
        yield "", f"{_DONE[outcome.action]} {outcome.learning_id}{where}: {outcome.text}"
    else:
        undone = outcome.action.removeprefix("undo ").replace("_", " ")
        yield "", f"Undid “{undone}”. {outcome.learning_id} is {outcome.status}: {outcome.text}"
    for other in outcome.others:
        stays = " for the other projects" if outcome.action == "promote" and other.status == "promoted" else ""
        yield "  ", f"{other.learning_id} is {other.status}{stays}: {other.text}"
