import click

from harvest_assets.cli.lesson_options import limit_option
from harvest_assets.cli.lesson_text import note_limit, show_lessons
from harvest_assets.cli.options import chosen_project, project_option
from harvest_assets.cli.output import json_option, show
from harvest_assets.store.home import Home


@click.command("search")
@click.argument("words", nargs=-1, required=True)
@project_option
@limit_option
@json_option
@click.pass_obj
def command(home: Home, words: tuple[str, ...], project: str | None, limit: int, as_json: bool) -> None:
    """Find lessons of any status, and ingested research briefs, by their words.

    Every word must occur in the lesson, in another wording of it, or in the name of a file that it concerns.
    With --json, briefs follow the lessons in the same array, with the kind `brief` and no `learning_id`.
    """
    from harvest_assets.cli.brief_text import show_brief
    from harvest_assets.curate.briefs import search_briefs
    from harvest_assets.curate.search import search
    from harvest_assets.store.lineage import read_lineage

    query, project = " ".join(words), chosen_project(home, project)
    with read_lineage(home) as db:
        lessons, briefs = search(db, query, project), search_briefs(db, query, project)
    if as_json:
        like_lessons = [
            row | {"learning_id": None, "kind": "brief", "text": row["executive_summary"]} for row in briefs
        ]
        show_lessons(lessons + like_lessons, limit, as_json, "")
        return
    show_lessons(lessons, limit, as_json, "No lesson has all of those words.")
    if briefs:
        show("\nResearch: reference material, not rules")
    for brief in briefs[: limit or None]:
        show_brief(brief)
    note_limit(limit, len(briefs), "briefs")
