import click

from harvest_assets.cli.lesson_text import show_outcome
from harvest_assets.cli.options import reason_option
from harvest_assets.cli.output import json_option
from harvest_assets.store.home import Home


@click.command("edit")
@click.argument("lesson", metavar="ID")
@click.argument("text")
@reason_option
@json_option
@click.pass_obj
def command(home: Home, lesson: str, text: str, reason: str | None, as_json: bool) -> None:
    """Reword a lesson. Its status and its evidence stay."""
    from harvest_assets.curate.decisions import edit
    from harvest_assets.curate.update import catch_up_with_decisions

    show_outcome(edit(home, lesson, text, reason), as_json)
    catch_up_with_decisions(home)
