"""What `run`, `backfill` and `forget` share: do the pending work through the asset graph, then the digests."""

from dataclasses import dataclass, field, replace

from harvest_assets.cli.output import note, progress_bar
from harvest_assets.cli.turn_taking import taking_turns
from harvest_assets.deliver.digest.due import due_days, note_backfill
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.misspellings import misspelt
from harvest_assets.work.chores import waiting_chores
from harvest_assets.work.pending import History, Pending, pending_work


@dataclass(frozen=True)
class Outcome:
    done: Pending  # False when there was nothing to do.
    failed_checks: list[str] = field(default_factory=list)


def do_pending_work(home: Home, history: History | None = None, **scope: bool) -> Outcome:
    """`scope` holds fields of the `Scope` resource. With nothing to do, Dagster is not even imported."""
    if mistakes := misspelt(home):
        note(mistakes)
    with taking_turns(home):
        pending = pending_work(home, history)
        history_days = [day for day in pending.days if history and day in history]
        failed_checks = _run(home, "harvest", pending.days, history_days, scope) if pending else []
        if history and history_days:
            with open_ledger(home) as ledger:
                note_backfill(home, ledger, history.first, history.last)
        if _write_due_digests(home, scope) and not pending:
            with open_ledger(home) as ledger:  # What was waiting included those digests.
                pending = replace(pending, waiting=waiting_chores(home, ledger))
        return Outcome(pending, failed_checks)


def _write_due_digests(home: Home, scope: dict[str, bool]) -> bool:
    with open_ledger(home) as ledger:
        days = [str(day) for day in due_days(home, ledger)]
    if days:
        _run(home, "digest", days, [], scope)
        note(f"Wrote the digest of {', '.join(days)}. Read it: harvest digest")
    return bool(days)


def _run(home: Home, job: str, days: list[str], history_days: list[str], scope: dict[str, bool]) -> list[str]:
    with progress_bar():
        from harvest_assets.definitions import defs
        from harvest_assets.defs.jobs import run_arguments
        from harvest_assets.defs.launch import run_graph

        return run_graph(home, defs.resolve_job_def(job), run_arguments(days, history_days, **scope))
