"""Finding the lessons that fit a task."""

import click

from harvest_assets.cli.output import json_option, note, show, show_json
from harvest_assets.deliver.recall import DEFAULT_LIMIT, DEFAULT_TOKENS, relevant, within_budget
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.phrases import counted
from harvest_assets.store.projects import project_of


@click.command("recall")
@click.argument("query", nargs=-1, required=True)
@click.option("--project", metavar="PATH", default=".", help="The project, or a folder in it. By default, this one.")
@click.option("--file", "files", metavar="PATH", multiple=True, help="A file that the task concerns.")
@click.option("--limit", type=click.IntRange(min=1), default=DEFAULT_LIMIT, show_default=True)
@click.option("--max-tokens", type=click.IntRange(min=1), default=DEFAULT_TOKENS, show_default=True)
@json_option
@click.pass_obj
def recall_command(
    home: Home, query: tuple[str, ...], project: str, files: tuple[str, ...], limit: int, max_tokens: int, as_json: bool
) -> None:
    """The promoted lessons that fit a task, best first: the project's, and yours at user scope."""
    with open_ledger(home) as ledger:
        fitting = relevant(ledger, " ".join(query), project_of(ledger, project), files)
    chosen = within_budget(fitting, max_tokens, limit)
    if as_json:
        show_json(chosen)
    else:
        for lesson in chosen:
            show(f"{lesson.learning_id}  {' '.join(lesson.text.split())}")
    if left_out := len(fitting) - len(chosen):
        note(f"Left out by --limit or --max-tokens: {counted(left_out, 'lesson')}.")
    elif not chosen and not as_json:
        note("No promoted lesson fits.")
