"""Keeping up unattended."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

import click

from harvest_assets.cli.output import json_option, note, show, show_json
from harvest_assets.store.home import Home
from harvest_assets.store.phrases import counted

if TYPE_CHECKING:
    from harvest_assets.admin.daemon.service import Installed
    from harvest_assets.admin.daemon.status import DaemonStatus


@click.group("daemon")
def daemon_command() -> None:
    """Keep up with new transcripts in the background."""


@daemon_command.command()
@click.pass_obj
def start(home: Home) -> None:
    """Start it in the background, until you stop it or the machine restarts."""
    from harvest_assets.admin.daemon.process import running_daemon, start_daemon
    from harvest_assets.admin.daemon.service import installed_service, start_service

    if running := running_daemon(home):
        show(f"The daemon is already running (pid {running.pid}).")
    elif (installed := installed_service(home)) and not installed.every_seconds:
        start_service(home)
        show("Started the installed daemon.")
    else:
        show(f"Started the daemon (pid {start_daemon(home).pid}). To have it start at login: harvest daemon install")
    _warn_if_untracked(home)


@daemon_command.command()
@click.pass_obj
def stop(home: Home) -> None:
    """Stop it, and any run that it started. The next run takes up that work."""
    from harvest_assets.admin.daemon.process import stop_daemon
    from harvest_assets.admin.daemon.service import installed_service

    stopped = stop_daemon(home)
    show(f"Stopped the daemon (pid {stopped.pid})." if stopped else "The daemon is not running.")
    if installed := installed_service(home):
        show(f"Still installed: {_described(installed)}. To remove it: harvest daemon uninstall")


@daemon_command.command()
@json_option
@click.pass_obj
def status(home: Home, as_json: bool) -> None:
    """Show whether it runs, what it watches, what it has done and what waits."""
    from harvest_assets.admin.daemon.status import daemon_status

    found = daemon_status(home)
    if found.running:
        from harvest_assets.defs.instance import switched_off

        found = replace(found, switched_off=switched_off(home))
    if as_json:
        show_json(found)
    else:
        show("\n".join(_status_lines(found)))


@daemon_command.command()
@click.pass_obj
def run(home: Home) -> None:
    """Run it in the foreground."""
    from harvest_assets.admin.daemon.process import being_the_daemon, load_variables
    from harvest_assets.cli.long_lived import until_stopped

    load_variables(home)
    with until_stopped(), being_the_daemon(home):
        from harvest_assets.admin.daemon.hosting import run_daemon

        run_daemon(home)


@daemon_command.command()
@click.pass_obj
def once(home: Home) -> None:
    """Do the pending work as the daemon would, then end. The timer runs this, and so can cron."""
    from harvest_assets.admin.daemon.process import load_variables
    from harvest_assets.cli.researching import run_research
    from harvest_assets.cli.running import do_pending_work
    from harvest_assets.pipeline.unattended import record_run

    load_variables(home)
    try:
        done = do_pending_work(home, unattended=True).done
        researched = run_research(home, unattended=True)
    except Exception as error:
        record_run(home, "timed", str(error) or type(error).__name__)
        raise
    if done or researched:
        record_run(home, "timed")


@daemon_command.command()
@click.option("--lines", "-n", type=click.IntRange(0, 10**6), default=50, show_default=True, help="How many.")
@click.option("--follow", "-f", is_flag=True, help="Go on printing new lines.")
@click.pass_obj
def logs(home: Home, lines: int, follow: bool) -> None:
    """Print the end of the daemon's and the timer's log."""
    from harvest_assets.pipeline.unattended import log_lines

    for line in log_lines(home, lines, follow):
        show(line.rstrip("\n"))


@daemon_command.command()
@click.option("--every", metavar="INTERVAL", help="A timer in place of the daemon, such as 5m. It holds no memory.")
@click.pass_obj
def install(home: Home, every: str | None) -> None:
    """Have systemd or launchd start it now and at login, and restart it if it fails."""
    from harvest_assets.admin.daemon.service import install_service, parse_interval

    installed = install_service(home, None if every is None else parse_interval(every))
    show(f"Installed {_described(installed)}.")
    for path in installed.files:
        show(f"Wrote {path}")
    _warn_if_untracked(home)


@daemon_command.command()
@click.pass_obj
def uninstall(home: Home) -> None:
    """Stop and remove what `install` set up. The store stays."""
    from harvest_assets.admin.daemon.service import uninstall_service

    removed = uninstall_service(home)
    show(f"Removed {_described(removed)}." if removed else "Nothing is installed.")


def _warn_if_untracked(home: Home) -> None:
    from harvest_assets.store.ledger import open_ledger
    from harvest_assets.store.tracking import Tracking

    with open_ledger(home) as ledger:
        if not Tracking(ledger):
            note("Nothing is tracked, so nothing will be read. Run: harvest track PATH, or harvest track --all")


def _described(installed: "Installed") -> str:
    if seconds := installed.every_seconds:
        return f"a timer that runs every {f'{seconds} s' if seconds % 60 else f'{seconds // 60} min'}"
    return "the daemon, to start at login"


def _status_lines(found: "DaemonStatus") -> Iterator[str]:
    activity = found.activity
    if found.running:
        yield f"Running: pid {found.pid}, up {timedelta(seconds=found.uptime_seconds or 0)}"
    else:
        yield "Not running." + ("" if found.installed else " To start it: harvest daemon start")
    if found.switched_off:
        yield f"Switched off in the UI: {', '.join(found.switched_off)}. Switch it on there, or restart the daemon."
    if found.installed:
        yield f"Installed: {_described(found.installed)}"
    yield f"Watched: {', '.join(found.watched_paths) or 'no folder yet'}"
    yield (
        f"In all: {counted(found.files_processed, 'file')} processed, "
        f"{counted(found.candidates_found, 'candidate')} found, {counted(found.lessons_promoted, 'lesson')} promoted"
    )
    failed = f" ({counted(activity.failed_in_a_row, 'failure')} in a row)" if activity.failed_in_a_row else ""
    yield f"Last activity: {_local(activity.last_run_at)}{failed}"
    yield f"Waiting: {'; '.join(found.waiting) or 'nothing'}"
    yield f"Last error: {_local(activity.last_error_at)}{f', {activity.last_error}' if activity.last_error else ''}"


def _local(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}" if moment else "none"
