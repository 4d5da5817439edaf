import click

from harvest_assets.cli.lesson_text import show_outcome
from harvest_assets.cli.options import reason_option
from harvest_assets.cli.output import json_option
from harvest_assets.store.home import Home


@click.command("merge")
@click.argument("first", metavar="ID")
@click.argument("second", metavar="ID")
@reason_option
@json_option
@click.pass_obj
def command(home: Home, first: str, second: str, reason: str | None, as_json: bool) -> None:
    """Join two lessons that are one.

    The first keeps its id and status, unless only the second is promoted. `harvest undo` parts them again.
    """
    from harvest_assets.curate.decisions import merge

    show_outcome(merge(home, first, second, reason), as_json)
