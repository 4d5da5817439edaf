import click

from harvest_assets.cli.lesson_text import show_outcome
from harvest_assets.cli.options import reason_option
from harvest_assets.cli.output import json_option
from harvest_assets.store.home import Home


@click.command("split")
@click.argument("candidates", metavar="CANDIDATE_ID...", nargs=-1, required=True)
@reason_option
@json_option
@click.pass_obj
def command(home: Home, candidates: tuple[str, ...], reason: str | None, as_json: bool) -> None:
    """Move wrongly merged candidates into a lesson of their own.

    `harvest why ID` lists the candidates. Those in the same words move together, and the two never merge again.
    """
    from harvest_assets.curate.decisions import split

    show_outcome(split(home, candidates, reason), as_json)
