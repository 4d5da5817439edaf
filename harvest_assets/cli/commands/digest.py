from datetime import datetime

import click

from harvest_assets.cli.output import json_option, show, show_json
from harvest_assets.store.home import Home


@click.command("digest")
@click.option(
    "--date",
    "day",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="DATE",
    help="A day in your time zone, as YYYY-MM-DD. By default, the last one with sessions before today.",
)
@json_option
@click.pass_obj
def command(home: Home, day: datetime | None, as_json: bool) -> None:
    """Print a day's digest: new lessons, recurring failures and what to do about them.

    It is built first if it is missing or out of date.
    """
    from harvest_assets.deliver.digest.library import latest_day, load_digest
    from harvest_assets.deliver.digest.page import render

    digest = load_digest(home, day.date() if day else latest_day(home))
    if as_json:
        show_json(digest)
    else:
        show(render(digest).rstrip())
