import sys

import click

from harvest_assets.cli.output import show
from harvest_assets.store.home import Home


@click.command("statusline")
@click.argument("own_command", metavar="[COMMAND]", required=False)
@click.option("--off", is_flag=True, help="Drop the gauge, once the command is out of Claude Code's settings.")
@click.pass_obj
def command(home: Home, own_command: str | None, off: bool) -> None:
    """Claude Code's status line, as the quota gauge for claude-cli.

    Set it as `statusLine.command` in Claude Code's settings. It notes the limits that it is passed, then runs
    COMMAND, your own status line, on the same input.
    """
    import subprocess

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
