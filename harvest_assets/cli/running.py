"""What the commands that start a run share: their options, waiting for the store, and doing the pending work."""

import shlex
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from math import isfinite
from typing import TYPE_CHECKING, Any

import click

from harvest_assets.cli.options import F
from harvest_assets.cli.output import note, progress_bar
from harvest_assets.digest.due import due_days, note_backfill
from harvest_assets.pipeline.features import waiting_features
from harvest_assets.pipeline.pending import History, Pending, empty_days, pending_work
from harvest_assets.store.atomic import write_if_changed
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.lifecycle import Waiting
from harvest_assets.store.misspellings import misspelt
from harvest_assets.store.phrases import plain

if TYPE_CHECKING:
    from harvest_assets.pipeline.pending import History


# A command that needs the store to itself waits for the run under way, and says so.


def taking_turns(home: Home) -> AbstractContextManager[None]:
    return home.run_lock(on_wait=say_waiting)


def say_waiting() -> None:
    note("Waiting for another run to finish…")


@dataclass(frozen=True)
class Outcome:
    done: Pending  # False when there was nothing to do.
    failed_checks: dict[str, str] = field(default_factory=dict)  # Those that only warn, with what they say.

    @property
    def warnings(self) -> list[str]:
        return [f"Warning ({name}): {text} See: harvest doctor" for name, text in self.failed_checks.items()]


def do_pending_work(
    home: Home, history: History | None = None, asked: Sequence[Waiting] | None = None, **scope: object
) -> Outcome:
    """`scope` holds fields of the `Scope` resource. With nothing to do, Dagster is not even imported.

    `asked` comes from a `run` or `backfill` that a person typed, and holds the work which that makes due.
    """
    if mistakes := misspelt(home):
        note(mistakes)
    with taking_turns(home):
        pending = pending_work(home, history)
        pending = replace(pending, waiting=[*(asked or ()), *pending.waiting])
        if history and (pending or asked is not None):
            _record_empty_days(home, empty_days(home, history, pending))
        if not pending:
            return Outcome(_write_due_digests(home, pending, scope))
        history_days = [day for day in pending.days if history and day in history]
        asked_days = history.days() if history and history_days else []
        failed_checks = _run(home, "harvest", pending.days, history_days, asked_days, **scope)
        if history and history_days:
            with open_ledger(home) as ledger:
                note_backfill(home, ledger, history.first, history.last)
        return Outcome(pending, failed_checks)


def _record_empty_days(home: Home, days: list[str]) -> None:
    from harvest_assets.pipeline.days.status import backfill_note

    path = backfill_note(home)
    if set(days).difference(path.read_text("utf-8", "replace").split() if path.exists() else ()):
        from harvest_assets.defs.launch import record_empty_days

        record_empty_days(home, days)
        write_if_changed(path, "\n".join(days).encode())


def _write_due_digests(home: Home, pending: Pending, scope: dict[str, object]) -> Pending:
    """Returns what is pending afterwards."""
    with open_ledger(home) as ledger:
        if not (days := [str(day) for day in due_days(home, ledger)]):
            return pending
        _run(home, "digest", days, **scope)
        return replace(pending, waiting=waiting_features(home, ledger))


def _run(home: Home, job: str, *days: Sequence[str], **scope: Any) -> dict[str, str]:
    """Takes the arguments of `run_arguments`."""
    with progress_bar():
        from harvest_assets.definitions import defs
        from harvest_assets.defs.jobs import run_arguments
        from harvest_assets.defs.launch import run_graph

        result = run_graph(home, defs.resolve_job_def(job), run_arguments(*days, **scope))
    if result.digests:
        note(f"Wrote the digest of {', '.join(result.digests)}. Read it: harvest digest")
    return result.warnings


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


# Lets a guided command run the ordinary ones, and show them as it does.


def harvest(*arguments: str) -> None:
    click.secho(plain(f"$ harvest {shlex.join(arguments)}"), dim=True)
    click.get_current_context().find_root().command.main(arguments, "harvest", standalone_mode=False)
