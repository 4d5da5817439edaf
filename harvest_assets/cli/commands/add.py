from typing import TYPE_CHECKING, BinaryIO

import click

from harvest_assets.cli.lesson_text import say
from harvest_assets.cli.options import chosen_project
from harvest_assets.cli.output import json_option, note, progress_bar, show_json
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home

if TYPE_CHECKING:
    from harvest_assets.curate.own_lessons import Added

_LARGEST_FILE = 10_000_000


@click.command("add")
@click.argument("text", required=False)
@click.option("--file", type=click.File("rb"), help="A UTF-8 file with one lesson per line; - reads standard input.")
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
        added = add_lessons(home, texts, chosen_project(home, project))
    if as_json:
        show_json(added)
    else:
        for lesson in added:
            _show(lesson)
    if not all(lesson.compared for lesson in added):
        note("Not yet checked for paraphrases and conflicts: a local model is missing. See: harvest status")


def _lines(file: BinaryIO) -> list[str]:
    content = file.read(_LARGEST_FILE + 1)
    if len(content) > _LARGEST_FILE:
        raise HarvestError(f"{file.name} is larger than {_LARGEST_FILE // 10**6} MB, the most that `add` reads.")
    try:
        lines = [line for line in content.decode("utf-8-sig").splitlines() if line.strip()]
    except UnicodeDecodeError as error:
        raise HarvestError(f"{file.name} is not UTF-8 text. Save it again as UTF-8.") from error
    if not lines:
        raise HarvestError(f"{file.name} holds no lesson.")
    return lines


def _show(lesson: "Added") -> None:
    verb = "Promoted" if lesson.status == "promoted" else "Waiting"
    say(f"{verb} {lesson.learning_id}{' (merged)' if lesson.merged else ''}: {lesson.text}")
    for rival, text in lesson.conflicts.items():
        say(f"It conflicts with {rival}: {text}", "  ")
        say(f"To prefer the new one: harvest resolve {lesson.learning_id} {rival}", "  ")
