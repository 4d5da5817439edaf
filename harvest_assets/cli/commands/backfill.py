from datetime import date, datetime

import click

from harvest_assets.cli.output import json_option
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home

_DATE = click.DateTime(["%Y-%m-%d"])


@click.command("backfill")
@click.option("--from", "first", type=_DATE, metavar="DATE", help="The first UTC day, as YYYY-MM-DD.")
@click.option("--to", "last", type=_DATE, metavar="DATE", help="The last UTC day.")
@json_option
@click.pass_obj
def command(home: Home, first: datetime | None, last: datetime | None, as_json: bool) -> None:
    """Mine older history: all of it, or a range of days."""
    from harvest_assets.cli.run_report import run_and_report
    from harvest_assets.work.calendar import FIRST_DAY
    from harvest_assets.work.pending import History

    history = History(first.date() if first else date.min, last.date() if last else date.max)
    if history.first > history.last:
        raise HarvestError(f"--from {history.first} is after --to {history.last}.")
    # Transcripts older than the first partition belong to it.
    run_and_report(home, History(history.first, max(history.last, FIRST_DAY)), as_json)
