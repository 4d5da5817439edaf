"""The `harvest` command. Each module of `commands` holds the subcommand of its name, as `command`."""

import atexit
import gc
import importlib
import os
import pkgutil
from typing import Any

import click

from harvest_assets.cli import commands
from harvest_assets.store.home import Home
from harvest_assets.store.phrases import plain


class _Commands(click.Group):
    """Imports only the command that was asked for, and turns expected faults into one sentence."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self._modules())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = self._modules().get(cmd_name)
        return importlib.import_module(f"{commands.__name__}.{module}").command if module else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.Abort, click.exceptions.Exit):
            raise
        except Exception as error:
            from harvest_assets.cli.faults import explain

            if os.environ.get("HARVEST_DEBUG") or (message := explain(error, Home.from_env())) is None:
                raise
            raise click.ClickException(plain(message)) from error

    @staticmethod
    def _modules() -> dict[str, str]:
        # A trailing underscore lets a command be named like a keyword.
        return {
            found.name.rstrip("_").replace("_", "-"): found.name for found in pkgutil.iter_modules(commands.__path__)
        }


@click.group(
    "harvest", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="harvest")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Turn your coding agents' transcripts into a few lessons with evidence, and hand them back.

    New here? Try `harvest demo`, then `harvest setup`.
    """
    gc.set_threshold(50_000)  # Imports and parsing make many objects and few cycles.
    atexit.register(gc.freeze)  # Spares the exit a last search for them.
    ctx.obj = Home.from_env()
