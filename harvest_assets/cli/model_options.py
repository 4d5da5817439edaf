"""The options by which `run` and `backfill` steer model calls."""

from collections.abc import Sequence
from math import isfinite
from typing import TYPE_CHECKING

import click

from harvest_assets.cli.options import F
from harvest_assets.cli.output import note
from harvest_assets.cli.turn_taking import taking_turns
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home

if TYPE_CHECKING:
    from harvest_assets.pipeline.pending import History

_OPTIONS = (
    click.option("--dry-run", is_flag=True, help="Do the local work, then list what a model would be sent and cost."),
    click.option("--requests", is_flag=True, help="A dry run that prints the exact requests."),
    click.option("--leave-out", multiple=True, metavar="SESSION|PATH", help="Keep this from models, now and later."),
    click.option(
        "--allow",
        type=click.FloatRange(min=0),
        metavar="AMOUNT",
        help="Let this run spend so many dollars, or calls on a subscription, even past the caps.",
    ),
    click.option("--retry", is_flag=True, help="Try again the packets that failed too often."),
)


def model_options(function: F) -> F:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


def run_as_asked(
    home: Home,
    history: "History | None",
    *,
    as_json: bool,
    dry_run: bool,
    requests: bool,
    leave_out: Sequence[str],
    allow: float | None,
    retry: bool,
    batch: bool = False,
    reread: bool = False,
) -> None:
    from harvest_assets.cli.run_report import run_and_report
    from harvest_assets.reading.run_options import asking, keep_from_models

    if allow is not None and not isfinite(allow):
        raise HarvestError("--allow takes an amount, such as 0.50.")
    with taking_turns(home):
        for name in leave_out:
            note(f"Added {name} to {keep_from_models(home, name)}.")
        if dry_run or requests:
            from harvest_assets.cli.dry_run import show_dry_run

            show_dry_run(home, history, as_json, requests, batch, reread)
        else:
            with asking(home, allow, retry, batch, reread) as asked:
                run_and_report(home, history, as_json, asked, allow=allow, batch=batch)
