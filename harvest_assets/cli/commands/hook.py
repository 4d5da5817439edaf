import json
import os
import sys

import click

from harvest_assets.store.home import Home

MAX_EVENT_BYTES = 20_000_000


@click.command("hook", context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="NAME [AGENT]")
@click.pass_obj
def command(home: Home, arguments: tuple[str, ...]) -> None:
    """Answer one of an agent's hooks, whose event is on stdin. `harvest connect` installs them.

    Whatever goes wrong, it prints nothing and exits 0. Set HARVEST_DEBUG=1 to see the error.
    """
    try:
        if arguments == ("mine",):
            _mine(home)
        elif not sys.stdin.isatty():
            from harvest_assets.deliver.hooks import run_hook

            event = json.loads(sys.stdin.buffer.read(MAX_EVENT_BYTES).decode("utf-8-sig", "replace"))
            if answer := run_hook(home, arguments[0], event, *arguments[1:2]):
                click.echo(json.dumps(answer))
    except Exception:  # A failing hook shows an error on every prompt, and exit code 2 would block it.
        if os.environ.get("HARVEST_DEBUG"):
            raise


def _mine(home: Home) -> None:
    from harvest_assets.cli import main
    from harvest_assets.deliver.hooks import mine

    mine(home, lambda: main(["run"], standalone_mode=False))
