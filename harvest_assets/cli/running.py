"""What the commands that start a run share: waiting for the store, and doing the pending work."""

import shlex
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import click

from harvest_assets.cli.output import note, progress_bar
from harvest_assets.digest.files import due_days, note_backfill
from harvest_assets.pipeline.features import waiting_features
from harvest_assets.pipeline.pending import History, Pending, empty_days, pending_work
from harvest_assets.store.atomic import write_if_changed
from harvest_assets.store.config_file import misspelt
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.lifecycle import Waiting
from harvest_assets.store.phrases import plain

if TYPE_CHECKING:
    from harvest_assets.defs.runs import RunResult


def taking_turns(home: Home) -> AbstractContextManager[None]:
    """Gives a command the store to itself. If a run is under way, it says so and waits."""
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
        if not pending:
            if history and asked is not None:
                _record_empty_days(home, empty_days(home, history, pending))
            return Outcome(_write_due_digests(home, pending, scope))
        return Outcome(pending, _mine(home, pending, history, scope))


def _mine(home: Home, pending: Pending, history: History | None, scope: dict[str, object]) -> dict[str, str]:
    from harvest_assets.pipeline.head_start import head_start

    history_days = [day for day in pending.days if history and day in history]
    asked_days = history.days() if history and history_days else []
    if history and history_days:  # First, since what finishes an interrupted backfill may be a plain run.
        with open_ledger(home) as ledger:
            note_backfill(home, ledger, history.first, history.last)
    with progress_bar(), head_start(home, pending, history_days):
        if history:
            _record_empty_days(home, empty_days(home, history, pending))
        result = _run(home, "harvest", pending.days, history_days, asked_days, **scope)
    _name_digests(result)
    return result.warnings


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
        with progress_bar():
            result = _run(home, "digest", days, **scope)
        _name_digests(result)
        return replace(pending, waiting=waiting_features(home, ledger))


def _run(home: Home, job: str, *days: Sequence[str], **scope: Any) -> "RunResult":
    """Takes the arguments of `run_arguments`."""
    from harvest_assets.definitions import defs
    from harvest_assets.defs.jobs import run_arguments
    from harvest_assets.defs.launch import run_graph

    return run_graph(home, defs.resolve_job_def(job), run_arguments(*days, **scope))


def _name_digests(result: "RunResult") -> None:
    if result.digests:
        note(f"Wrote the digest of {', '.join(result.digests)}. Read it: harvest digest")


def harvest(*arguments: str) -> None:
    """Lets a guided command run the ordinary ones, and show them as it does."""
    click.secho(plain(f"$ harvest {shlex.join(arguments)}"), dim=True)
    click.get_current_context().find_root().command.main(arguments, "harvest", standalone_mode=False)
