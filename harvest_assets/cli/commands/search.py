import click

from harvest_assets.cli.lesson_text import limit_option, show_lessons
from harvest_assets.cli.options import chosen_project, project_option
from harvest_assets.cli.output import json_option
from harvest_assets.store.home import Home


@click.command("search")
@click.argument("words", nargs=-1, required=True)
@project_option
@limit_option
@json_option
@click.pass_obj
def command(home: Home, words: tuple[str, ...], project: str | None, limit: int, as_json: bool) -> None:
    """Find lessons of any status by their words.

    Every word must occur in the lesson, in another wording of it, or in the name of a file that it concerns.
    """
    from harvest_assets.curate.search import search
    from harvest_assets.store.lineage import read_lineage

    with read_lineage(home) as db:
        lessons = search(db, " ".join(words), chosen_project(home, project))
    show_lessons(lessons, limit, as_json, "No lesson has all of those words.")
