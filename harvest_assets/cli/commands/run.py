import click

from harvest_assets.cli.output import json_option
from harvest_assets.store.home import Home


@click.command("run")
@json_option
@click.pass_obj
def command(home: Home, as_json: bool) -> None:
    """Mine whatever is new or changed.

    It archives all tracked history, but at first mines only files modified in the last 7 days.
    """
    from harvest_assets.cli.run_report import run_and_report

    run_and_report(home, None, as_json)
