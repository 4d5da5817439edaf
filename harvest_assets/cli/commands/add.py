import re
from typing import TYPE_CHECKING, BinaryIO

import click

from harvest_assets.cli.lesson_text import say
from harvest_assets.cli.output import json_option, note, progress_bar, show_json
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.phrases import counted

if TYPE_CHECKING:
    from harvest_assets.curate.own_lessons import Added

_LARGEST_FILE = 10_000_000
_ITEM = re.compile(r"\s*(?:[-*+]|\d{1,9}[.)])\s+(?:\[[ xX]\]\s+)?(?=\S)")
_NO_LESSON = re.compile(r"#{1,6}\s.*|<!--.*-->|[-=*_]{3,}|.*:")


@click.command("add")
@click.argument("text", required=False)
@click.option(
    "--file",
    type=click.File("rb"),
    help="A UTF-8 file: a Markdown list, or one lesson per line. - reads standard input.",
)
@click.option("--project", metavar="PATH", help="The project that it holds for. Without this, it holds for all.")
@json_option
@click.pass_obj
def command(home: Home, text: str | None, file: BinaryIO | None, project: str | None, as_json: bool) -> None:
    """Add lessons of your own. Each is promoted, unless a promoted lesson contradicts it."""
    from harvest_assets.curate.own_lessons import add_lessons

    if (text is None) == (file is None):
        raise HarvestError("Give either a TEXT or --file FILE.")
    texts = _lines(file) if file else [text or ""]
    with progress_bar():
        added = _add_to_folder(home, texts, project) if project else add_lessons(home, texts, None)
    if as_json:
        show_json(added)
    else:
        for lesson in added:
            _show(lesson)
    if not all(lesson.compared for lesson in added):
        note("Not yet checked for paraphrases and conflicts: a local model is missing. See: harvest status")


def _add_to_folder(home: Home, texts: list[str], path: str) -> list["Added"]:
    """The folder is noted, so that the lessons follow it when it is moved, parted or forgotten."""
    from harvest_assets.curate.own_lessons import add_lessons
    from harvest_assets.ingest.repositories import note_repositories
    from harvest_assets.store.ledger import open_ledger, transaction
    from harvest_assets.store.projects import MadeFor, note_made_for, own_project, project_of

    with open_ledger(home) as ledger:
        folder = own_project(ledger, path)
        note_repositories(ledger, [folder])
        added = add_lessons(home, texts, project := project_of(ledger, folder))
        with transaction(ledger):
            for lesson in added:
                note_made_for(ledger, MadeFor("members", lesson.candidate_id, folder, project))
    return added


def _lines(file: BinaryIO) -> list[str]:
    content = file.read(_LARGEST_FILE + 1)
    if len(content) > _LARGEST_FILE:
        raise HarvestError(f"{file.name} is larger than {_LARGEST_FILE // 10**6} MB, the most that `add` reads.")
    try:
        lines = _lessons_in(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise HarvestError(f"{file.name} is not UTF-8 text. Save it again as UTF-8.") from error
    if not lines:
        raise HarvestError(f"{file.name} holds no lesson.")
    return lines


def _lessons_in(text: str) -> list[str]:
    """In a list, each item is one lesson with its wrapped lines, and headings and lead-ins are none."""
    lines = [line for line in text.splitlines() if line.strip()]
    if not any(map(_ITEM.match, lines)):
        return lines
    lessons, is_open = list[str](), False
    for line in text.splitlines():
        if item := _ITEM.match(line):
            lessons.append(line[item.end() :].strip())
        elif is_open and line[:1].isspace() and line.strip():
            lessons[-1] += f" {line.strip()}"
        elif line.strip() and not _NO_LESSON.fullmatch(line.strip()):
            lessons.append(line.strip())
        is_open = bool(item) or (is_open and line[:1].isspace())
    return lessons


def _show(lesson: "Added") -> None:
    verb = "Promoted" if lesson.status == "promoted" else "Waiting"
    say(f"{verb} {lesson.learning_id}{' (merged)' if lesson.merged else ''}: {lesson.text}")
    if lesson.sessions:
        say(f"It came up in {counted(lesson.sessions, 'earlier session')}. See: harvest why {lesson.learning_id}", "  ")
    for rival, text in lesson.conflicts.items():
        say(f"It conflicts with {rival}: {text}", "  ")
        say(f"To prefer the new one: harvest resolve {lesson.learning_id} {rival}", "  ")
