from datetime import datetime

import click

from harvest_assets.cli.options import chosen_project, project_option
from harvest_assets.cli.output import json_option, show, show_json
from harvest_assets.store.home import Home

_DATE = click.DateTime(["%Y-%m-%d"])


@click.command("digest")
@click.option("--date", "day", type=_DATE, metavar="DATE", help="A day in your time zone, as YYYY-MM-DD.")
@click.option("--since", type=_DATE, metavar="DATE", help="All days from this one until --date or today, together.")
@project_option
@json_option
@click.pass_obj
def command(home: Home, day: datetime | None, since: datetime | None, project: str | None, as_json: bool) -> None:
    """Print a digest: new lessons, recurring failures and what to do about them.

    By default it is of the last day with sessions before today, or after a backfill, of the days that were mined.
    """
    from harvest_assets.digest.library import chosen_digest
    from harvest_assets.digest.page import render

    digest = chosen_digest(
        home, since.date() if since else None, day.date() if day else None, chosen_project(home, project)
    )
    if as_json:
        show_json(digest)
    else:
        show(render(digest).rstrip())
