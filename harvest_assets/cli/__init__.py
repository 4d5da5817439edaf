"""The `harvest` command. A subcommand is the function `NAME_command` in a module of `commands`."""

import atexit
import gc
import importlib
import os
from typing import Any

import click

from harvest_assets.cli import commands
from harvest_assets.store.home import Home
from harvest_assets.store.phrases import plain

_COMMANDS_BY_MODULE = {
    "audit": "audit review",
    "config": "config",
    "connect": "connect disconnect uninstall",
    "daemon": "daemon",
    "decisions": "promote reject edit merge split resolve undo pin guard",
    "digest": "digest route",
    "export": "export",
    "lessons": "lessons add why impact",
    "mining": "run backfill import remine spend worker",
    "plumbing": "hook mcp statusline",
    "projects": "track untrack projects assign",
    "read": "read",
    "recall": "recall",
    "research": "research",
    "search": "search sessions sql",
    "servers": "web ui",
    "setup": "setup demo",
    "status": "status doctor",
    "store": "backup restore verify forget",
}
_MODULE_OF = {name: module for module, names in _COMMANDS_BY_MODULE.items() for name in names.split()}
_EVERYDAY = ("audit", "review", "lessons", "connect", "impact", "web")
# These are listed by name alone. A command that is named nowhere here comes under "Other".
_GROUPS = {
    "Starting": "demo setup doctor status",
    "Lessons": "add edit promote reject merge split resolve pin guard undo why",
    "Mining": "track untrack projects assign run backfill read import remine spend daemon",
    "Looking": "search sessions digest route research sql ui",
    "Agents": "recall export disconnect",
    "Store": "config backup restore verify forget uninstall",
}
_PLUMBING = ("hook", "mcp", "statusline", "worker")  # Other programs start these.


class _Commands(click.Group):
    """Imports only the command that was asked for, and turns expected faults into one sentence."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_MODULE_OF)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULE_OF:
            return None
        module = importlib.import_module(f"{commands.__name__}.{_MODULE_OF[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rest = [name for name in self.list_commands(ctx) if name not in _EVERYDAY + _PLUMBING]
        groups = {title: [name for name in names.split() if name in rest] for title, names in _GROUPS.items()}
        groups["Other"] = [name for name in rest if not any(name in names for names in groups.values())]
        everyday = {name: command for name in _EVERYDAY if (command := self.get_command(ctx, name))}
        with formatter.section("Everyday commands"):
            formatter.write_dl([(name, command.get_short_help_str(200)) for name, command in everyday.items()])
        with formatter.section("More commands (harvest COMMAND --help)"):
            formatter.write_dl([(title, ", ".join(names)) for title, names in groups.items() if names])

    def invoke(self, ctx: click.Context) -> Any:
        # The matrices are small, and our own threads share out the work. Idle BLAS threads would spin beside them.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        gc.set_threshold(50_000)  # Imports and parsing make many objects and few cycles.
        atexit.register(gc.freeze)  # Spares the exit a last search for them.
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.Abort, click.exceptions.Exit):
            raise
        except Exception as error:
            from harvest_assets.cli.faults import explain

            if os.environ.get("HARVEST_DEBUG") or (message := explain(error, Home.from_env())) is None:
                raise
            raise click.ClickException(plain(message)) from error


@click.group(
    "harvest", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="harvest")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Find what you keep telling your coding agents, and turn it into a rulebook with evidence.

    New here? Try `harvest demo`, then `harvest audit` in one of your repositories.
    """
    ctx.obj = Home.from_env()
