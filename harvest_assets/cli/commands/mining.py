"""Mining transcripts, and what that cost."""

import sys
from collections import Counter
from collections.abc import Sequence
from datetime import date, datetime
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harvest_assets.cli.lesson_text import say
from harvest_assets.cli.options import F, chosen_project, project_option
from harvest_assets.cli.output import json_option, note, progress_bar, show, show_json, show_table
from harvest_assets.cli.running import taking_turns
from harvest_assets.pipeline.pending import History
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.phrases import counted

if TYPE_CHECKING:
    from harvest_assets.pipeline.remining import Change


# The options by which `run` and `backfill` steer model calls.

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
    history: History | None,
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
    from harvest_assets.reading.queue import asking, keep_from_models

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


@click.command("run")
@model_options
@json_option
@click.pass_obj
def run_command(home: Home, /, **options: Any) -> None:
    """Mine whatever is new or changed.

    It archives all tracked history, but at first mines only files modified in the last 7 days.
    """
    run_as_asked(home, None, **options)


_DATE = click.DateTime(["%Y-%m-%d"])


@click.command("backfill")
@click.option("--from", "first", type=_DATE, metavar="DATE", help="The first UTC day, as YYYY-MM-DD.")
@click.option("--to", "last", type=_DATE, metavar="DATE", help="The last UTC day.")
@click.option("--batch", is_flag=True, help="Send model work as a batch: half the price, collected by a later run.")
@click.option("--reread", is_flag=True, help="Have the model read all mined history again, as after a change of model.")
@model_options
@json_option
@click.pass_obj
def backfill_command(home: Home, /, first: datetime | None, last: datetime | None, **options: Any) -> None:
    """Mine older history: all of it, or a range of days."""
    from harvest_assets.ingest.calendar import FIRST_DAY
    from harvest_assets.pipeline.pending import History

    history = History(first.date() if first else date.min, last.date() if last else date.max)
    if history.first > history.last:
        raise HarvestError(f"--from {history.first} is after --to {history.last}.")
    # Transcripts older than the first partition belong to it.
    run_as_asked(home, History(history.first, max(history.last, FIRST_DAY)), **options)


@click.command("import")
@click.argument("path", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--source", metavar="AGENT", help="Only this agent's files.")
@json_option
@click.pass_obj
def import_command(home: Home, path: Path, source: str | None, as_json: bool) -> None:
    """Archive and mine transcripts from elsewhere.

    PATH is a teammate's or another machine's agent folder, any part of one, or a file in the inbox format.
    Imported sessions are marked, and do not count towards promotion.
    """
    from harvest_assets.admin import overview
    from harvest_assets.cli.run_report import skipped_lines
    from harvest_assets.cli.running import do_pending_work
    from harvest_assets.ingest.importing import importing
    from harvest_assets.sources.registry import installed_sources, source_named
    from harvest_assets.store.ledger import open_ledger

    sources = [source_named(source)] if source else list(installed_sources().values())
    with (
        taking_turns(home),
        open_ledger(home) as ledger,
        importing(home, ledger, path, sources) as imported,
    ):
        files = do_pending_work(home).done.files if imported.sessions else []
    skipped = overview.mined(home, [file.transcript_id for file in files if file.imported]).skipped if files else []
    for line in skipped_lines(imported.unreadable_files, skipped):
        note(line)
    if not (imported.sessions or imported.already_held or imported.left_out):
        raise HarvestError(f"No session was found in {path}.")
    if as_json:
        show_json(imported)
        return
    show(f"Imported {counted(imported.sessions, 'session')}.")
    if imported.already_held:
        show(f"Already held: {counted(imported.already_held, 'session')}.")
    if imported.left_out:
        show(f"Left out, as forgotten or of a project that you untracked: {counted(imported.left_out, 'session')}.")


_LISTED = 20


@click.command("remine")
@click.option("--yes", is_flag=True, help="Make the changes without asking.")
@json_option
@click.pass_obj
def remine_command(home: Home, yes: bool, as_json: bool) -> None:
    """Run the installed local extractor over mined history, as after an upgrade.

    It shows what would change, and asks before changing it. Your decisions are kept, and nothing is spent.
    """
    from harvest_assets.cli.running import do_pending_work
    from harvest_assets.pipeline.remining import preview_remining, start_next_round

    with taking_turns(home), progress_bar():
        changes = preview_remining(home)
    if as_json:
        show_json(changes)
    else:
        _show_changes(changes)
    if not changes:
        return
    if yes or (sys.stdin.isatty() and click.confirm("Make these changes?", err=True)):
        start_next_round(home)
        do_pending_work(home, paid=False)
        note("Mined again. Next: harvest review")
    else:
        note("Nothing was changed. To make these changes: harvest remine --yes")


def _show_changes(changes: list["Change"]) -> None:
    notable = [change for change in changes if change.is_notable]
    for change in notable[:_LISTED]:
        moved = change.earlier_confidence not in (None, change.confidence)
        confidence = f"{change.earlier_confidence} → {change.confidence}" if moved else change.confidence
        kept = f"; its lesson stays {change.decision}" if change.decision else ""
        say(f"{change.text} ({confidence}{kept})", f"{change.change:10}")
        if change.change == "reworded":
            say(change.earlier_text, f"{'  was':10}", dim=True)
    counts = ", ".join(f"{count:,} {kind}" for kind, count in Counter(change.change for change in changes).items())
    show(f"Candidates that would change: {counts}." if changes else "Nothing would change.")
    if unlisted := len(changes) - len(notable[:_LISTED]):
        note(f"{unlisted:,} are not listed. For all: harvest remine --json")


_GROUPS = ("day", "project", "model", "purpose")


@click.command("spend")
@click.option("--by", multiple=True, type=click.Choice(_GROUPS), help="Group by this. Default: day, project and model.")
@click.option("--days", type=click.IntRange(1, 36_500), default=30, show_default=True, help="How far back to go.")
@project_option
@json_option
@click.pass_obj
def spend_command(home: Home, by: tuple[str, ...], days: int, project: str | None, as_json: bool) -> None:
    """Show what model calls have cost, and the caps."""
    from harvest_assets.models.budget import spend_by, spend_in_words
    from harvest_assets.models.prices import dollars
    from harvest_assets.store.ledger import open_ledger

    groups, folder = [group for group in _GROUPS if group in (by or _GROUPS[:3])], chosen_project(home, project)
    with open_ledger(home) as ledger:
        rows = spend_by(ledger, groups, days, folder)
        summary = spend_in_words(home, ledger, rows)
    if as_json:
        show_json(rows)
        return
    if rows:
        show_table(
            [*map(str.title, groups), "Calls", "Tokens in", "Tokens out", "Cost"],
            [
                [*map(row.get, groups), row["calls"], row["input_tokens"], row["output_tokens"], dollars(row["usd"])]
                for row in rows
            ],
        )
    for sentence in summary:
        show(sentence)


@click.command("worker")
@click.option("--slots", type=click.IntRange(1, 256), help="Runs at once. [default: every core]")
@click.option("--name", help="Its name among the workers of this host. [default: its pid]")
@click.pass_obj
def worker_command(home: Home, slots: int | None, name: str | None) -> None:
    """Mine days for a backfill that another machine runs.

    It needs the cluster extra, the cluster settings, and that machine's archive and lake on a shared file system.
    """
    from harvest_assets.store.errors import HarvestError
    from harvest_assets.store.settings.sections import ClusterSettings

    settings = ClusterSettings.usable(home)
    if not settings.redis_url:
        raise HarvestError("A worker needs the settings cluster.redis_url and cluster.postgres_url.")
    for folder in (home.archive, home.lake):
        if not folder.is_dir():
            raise HarvestError(f"{folder} is missing. Mount or link the shared folder of that name there.")

    from harvest_assets.defs.cluster.worker import work

    work(home, settings, slots, name)
