import click

from harvest_assets.cli.lesson_text import show_outcome
from harvest_assets.cli.options import reason_option
from harvest_assets.cli.output import json_option
from harvest_assets.store.home import Home


@click.command("undo")
@click.argument("lesson", metavar="[ID]", required=False)
@reason_option
@json_option
@click.pass_obj
def command(home: Home, lesson: str | None, reason: str | None, as_json: bool) -> None:
    """Take back your latest decision, or the latest on one lesson.

    A promotion that is undone does not come back by itself.
    """
    from harvest_assets.curate.decisions import undo

    show_outcome(undo(home, lesson, reason), as_json)
