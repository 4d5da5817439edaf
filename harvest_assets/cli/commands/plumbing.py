"""What the agents start. They wait for these, so nothing else is imported here."""

import json
import os
import sys

import click

from harvest_assets.store.home import Home

MAX_EVENT_BYTES = 20_000_000


@click.command("hook", context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="NAME [AGENT]")
@click.pass_obj
def hook_command(home: Home, arguments: tuple[str, ...]) -> None:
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
    from harvest_assets.deliver.hooks.mining import mine

    mine(home, lambda: main(["run"], standalone_mode=False))


@click.command("mcp")
@click.option(
    "--project",
    metavar="PATH",
    default=".",
    envvar="CLAUDE_PROJECT_DIR",
    help="The project to serve. By default, the one that the agent works in.",
)
@click.pass_obj
def mcp_command(home: Home, project: str) -> None:
    """Serve lessons to an agent over MCP, on stdio. `harvest connect` registers it.

    In a folder that is not tracked, it serves user-scope lessons only.
    """
    from harvest_assets.deliver.mcp_greeting import greet

    requests, replies = os.fdopen(os.dup(0), encoding="utf-8", errors="replace"), os.fdopen(os.dup(1), "w", -1, "utf-8")
    os.dup2(2, 1)  # What a library prints must not reach the client.
    if unanswered := greet(requests, replies):
        from harvest_assets.deliver.mcp import build_server, take_over
        from harvest_assets.store.tracking import typed_path

        if os.environ.get("COPILOT_PLUGIN_ROOT") and project == ".":
            import psutil

            project = psutil.Process(os.getppid()).cwd()  # Copilot starts a plug-in's server in the plug-in's folder.
        take_over(build_server(home, typed_path(project)), *unanswered, requests, replies)


@click.command("statusline")
@click.argument("own_command", metavar="[COMMAND]", required=False)
@click.option("--off", is_flag=True, help="Drop the gauge, once the command is out of Claude Code's settings.")
@click.pass_obj
def statusline_command(home: Home, own_command: str | None, off: bool) -> None:
    """Claude Code's status line, as the quota gauge for claude-cli.

    Set it as `statusLine.command` in Claude Code's settings. It notes the limits that it is passed, then runs
    COMMAND, your own status line, on the same input.
    """
    import subprocess

    from harvest_assets.cli.output import show
    from harvest_assets.models.claude_gauge import gauge_file, record_status_line

    if off:
        gauge_file(home).unlink(missing_ok=True)
        return
    status = sys.stdin.buffer.read()
    windows = record_status_line(home, status)
    if own_command:
        # Claude Code gives its status line to a shell too, so the same words work here.
        sys.exit(subprocess.run(own_command, shell=True, input=status).returncode)
    show(" · ".join(f"{'5h' if window.is_short else 'week'} {window.used_percent:.0f}%" for window in windows))
