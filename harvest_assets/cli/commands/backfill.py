from datetime import date, datetime
from typing import Any

import click

from harvest_assets.cli.output import json_option
from harvest_assets.cli.running import model_options, run_as_asked
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home

_DATE = click.DateTime(["%Y-%m-%d"])


@click.command("backfill")
@click.option("--from", "first", type=_DATE, metavar="DATE", help="The first UTC day, as YYYY-MM-DD.")
@click.option("--to", "last", type=_DATE, metavar="DATE", help="The last UTC day.")
@click.option("--batch", is_flag=True, help="Send model work as a batch: half the price, collected by a later run.")
@click.option("--reread", is_flag=True, help="Have the model read all mined history again, as after a change of model.")
@model_options
@json_option
@click.pass_obj
def command(home: Home, /, first: datetime | None, last: datetime | None, **options: Any) -> None:
    """Mine older history: all of it, or a range of days."""
    from harvest_assets.ingest.calendar import FIRST_DAY
    from harvest_assets.pipeline.pending import History

    history = History(first.date() if first else date.min, last.date() if last else date.max)
    if history.first > history.last:
        raise HarvestError(f"--from {history.first} is after --to {history.last}.")
    # Transcripts older than the first partition belong to it.
    run_as_asked(home, History(history.first, max(history.last, FIRST_DAY)), **options)
