from typing import Any

import click

from harvest_assets.cli.output import json_option
from harvest_assets.cli.running import model_options, run_as_asked
from harvest_assets.store.home import Home


@click.command("run")
@model_options
@json_option
@click.pass_obj
def command(home: Home, /, **options: Any) -> None:
    """Mine whatever is new or changed.

    It archives all tracked history, but at first mines only files modified in the last 7 days.
    """
    run_as_asked(home, None, **options)
