import click

from harvest_assets.cli.lesson_text import show_outcome
from harvest_assets.cli.options import reason_option
from harvest_assets.cli.output import json_option
from harvest_assets.store.home import Home


@click.command("resolve")
@click.argument("winner", metavar="WINNER")
@click.argument("loser", metavar="LOSER")
@click.option("--both", is_flag=True, help="They do not conflict after all: leave both as they are.")
@reason_option
@json_option
@click.pass_obj
def command(home: Home, winner: str, loser: str, both: bool, reason: str | None, as_json: bool) -> None:
    """Settle a conflict: WINNER is promoted and supersedes LOSER."""
    from harvest_assets.curate.decisions import keep_both, promote

    outcome = keep_both(home, winner, loser, reason) if both else promote(home, winner, reason, over=[loser])
    show_outcome(outcome, as_json)
