import click

from harvest_assets.cli.lesson_text import show_outcome
from harvest_assets.cli.options import reason_option
from harvest_assets.cli.output import json_option
from harvest_assets.store.home import Home


@click.command("reject")
@click.argument("lesson", metavar="ID")
@reason_option
@json_option
@click.pass_obj
def command(home: Home, lesson: str, reason: str | None, as_json: bool) -> None:
    """Turn a lesson down. It stays rejected when it is said again."""
    from harvest_assets.curate.decisions import reject

    show_outcome(reject(home, lesson, reason), as_json)
