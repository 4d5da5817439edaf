"""What surrounds any run, whoever launched it: its locks, its result, and the history that it leaves."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import dagster as dg

from harvest_assets.defs.internals import delete_runs
from harvest_assets.pipeline.unattended import record_run
from harvest_assets.store.home import Home
from harvest_assets.store.lake import LAKE_DAMAGED
from harvest_assets.store.locks import hold, is_held
from harvest_assets.store.settings.sections import DaemonSettings
from harvest_assets.store.upkeep import drop_damaged

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
FROM_CLI = {"harvest/launched_by": "cli"}
_QUEUED_RUN_LOCK = "queued-run"
_SECONDS_TO_LOCK = 60  # A queued run counts as started a moment before it takes that lock.
_PRUNED_AT_ONCE = 500  # Well within what SQLite can bind. The next run takes more.


@dataclass(frozen=True)
class RunResult:
    warnings: dict[str, str]  # What each check that failed without blocking has to say.
    digests: list[str]  # The days whose digest was written.


def execute_here(instance: dg.DagsterInstance, job: dg.JobDefinition, arguments: dict[str, Any]) -> RunResult:
    from harvest_assets.store.lake_views import keeping_lake_open  # An idle daemon loads no DuckDB.

    run_config, tags = arguments.get("run_config", {}) | QUIET, arguments.get("tags", {}) | FROM_CLI
    with keeping_lake_open():
        result = job.execute_in_process(instance=instance, **arguments | {"run_config": run_config, "tags": tags})
    written = result.get_asset_materialization_events()
    return RunResult(
        {
            check.check_name: check.description or ""
            for check in result.get_asset_check_evaluations()
            if not check.passed
        },
        [event.partition for event in written if event.step_key == "daily_digest" and event.partition],
    )


@contextmanager
def around_queued_run(home: Home, instance: dg.DagsterInstance, run: dg.DagsterRun) -> Iterator[None]:
    """Holds the locks and records the outcome for a run from the sensor, a schedule or the UI, which Dagster's own
    launcher started.
    """
    with hold(home.lock_path(_QUEUED_RUN_LOCK)), home.run_lock():
        end_orphans(home, instance, holding_the_lock=True)
        prune_history(home, instance)
        try:
            yield
        finally:
            if (failure := first_failure(instance, run.run_id)) and drop_damaged(home):
                failure = LAKE_DAMAGED
            record_run(home, run.job_name, failure)  # Under the lock, which the sensor heeds.


def is_from_cli(run: dg.DagsterRun) -> bool:
    return FROM_CLI.items() <= run.tags.items()


def first_failure(instance: dg.DagsterInstance, run_id: str) -> str | None:
    for entry in instance.all_logs(run_id, of_type={dg.DagsterEventType.STEP_FAILURE, dg.DagsterEventType.RUN_FAILURE}):
        event = entry.get_dagster_event()
        error = getattr(event.event_specific_data, "error", None)
        reason = (error.cause or error).message.strip() if error else event.message
        return f"{event.step_key or event.job_name}: {reason}"
    return None


def prune_history(home: Home, instance: dg.DagsterInstance) -> None:
    keep = DaemonSettings.load(home).keep_runs
    if instance.get_runs_count() > keep + keep // 10:  # The slack spares most runs the work.
        delete_runs(instance, [run.run_id for run in instance.get_runs()[keep:] if run.is_finished][-_PRUNED_AT_ONCE:])


def end_orphans(
    home: Home, instance: dg.DagsterInstance, holding_the_lock: bool = False, stopping: bool = False
) -> None:
    """A killed run keeps its status, and with it its place in the queue. A live one holds a lock."""
    status = dg.DagsterRunStatus
    for record in instance.get_run_records(
        dg.RunsFilter(statuses=[status.NOT_STARTED, status.STARTING, status.STARTED])
    ):
        if is_from_cli(run := record.dagster_run):
            is_dead = holding_the_lock or not is_held(home.lock_path("run"))
        else:
            is_overdue = run.status == status.STARTED and abs(time.time() - (record.start_time or 0)) > _SECONDS_TO_LOCK
            is_dead = (stopping or is_overdue) and not is_held(home.lock_path(_QUEUED_RUN_LOCK))
        # It may have ended since it was listed.
        if not is_dead or not (now := instance.get_run_by_id(run.run_id)) or now.is_finished:
            continue
        if stopping and not is_from_cli(run):
            instance.report_run_canceled(run, "The daemon or the UI was stopped.")
        else:
            instance.report_run_failed(run, "Its process ended before it did.")
