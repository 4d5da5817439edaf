"""What `run`, `backfill` and `forget` share: do the pending work through the asset graph."""

from dataclasses import dataclass, field

from harvest_assets.cli.output import note, progress_bar
from harvest_assets.store.home import Home
from harvest_assets.work.pending import History, Pending, pending_work


@dataclass(frozen=True)
class Outcome:
    done: Pending  # False when there was nothing to do.
    failed_checks: list[str] = field(default_factory=list)


def do_pending_work(home: Home, history: History | None = None, **scope: bool) -> Outcome:
    """`scope` holds fields of the `Scope` resource. With nothing to do, Dagster is not even imported."""
    with home.run_lock(on_wait=lambda: note("Waiting for another run to finish…")):
        pending = pending_work(home, history)
        if not pending:
            return Outcome(pending)
        with progress_bar():
            from harvest_assets.definitions import defs
            from harvest_assets.defs.jobs import harvest_job, run_arguments
            from harvest_assets.defs.launch import run_graph

            job = defs.resolve_job_def(harvest_job.name)
            history_days = [day for day in pending.days if history and day in history]
            return Outcome(pending, run_graph(home, job, run_arguments(pending.days, history_days, **scope)))
