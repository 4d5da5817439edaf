"""Runs the graph inside this process, and records the run where the UI shows it."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import dagster as dg

from harvest_assets.defs.instance import open_instance
from harvest_assets.defs.internals import delete_runs, record_days
from harvest_assets.defs.jobs import scope_of
from harvest_assets.defs.rebuilding import rebuilding_history
from harvest_assets.store.errors import HarvestError, causes_of, is_interruption
from harvest_assets.store.home import Home
from harvest_assets.store.lake import LAKE_DAMAGED
from harvest_assets.store.settings.cluster import ClusterSettings
from harvest_assets.store.settings.daemon import DaemonSettings
from harvest_assets.store.upkeep import drop_damaged
from harvest_assets.work.days.status import DAILY_TABLES

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
FROM_CLI = {"harvest/launched_by": "cli"}
_PRUNED_AT_ONCE = 500  # Well within what SQLite can bind. The next run takes more.


@dataclass(frozen=True)
class RunResult:
    warnings: dict[str, str]  # What each check that failed without blocking has to say.
    digests: list[str]  # The days whose digest was written.


def run_graph(home: Home, job: dg.JobDefinition, arguments: dict[str, Any]) -> RunResult:
    try:
        return rebuilding_history(home, lambda: _run_graph(home, job, arguments))
    except BaseException as error:
        if is_interruption(error) or any(
            isinstance(it, dg.DagsterExecutionInterruptedError) for it in causes_of(error)
        ):
            raise KeyboardInterrupt from None
        raise


def record_empty_days(home: Home, days: Collection[str]) -> None:
    """As done, with no run."""

    def record() -> None:
        with open_instance(home) as instance:
            new = {name: set(days) - instance.get_materialized_partitions(dg.AssetKey(name)) for name in DAILY_TABLES}
            record_days(instance, {name: dict.fromkeys(missing, 0) for name, missing in new.items()})

    rebuilding_history(home, record)


def _run_graph(home: Home, job: dg.JobDefinition, arguments: dict[str, Any]) -> RunResult:
    cluster = ClusterSettings.usable(home)
    with sole_run(home) as instance:
        if cluster.redis_url and scope_of(arguments)["history_days"]:  # Only a backfill is worth the hand-over.
            from harvest_assets.defs.cluster.backfill import backfill_on_workers

            return backfill_on_workers(instance, job, arguments, cluster)
        return execute_here(instance, job, arguments)


def execute_here(instance: dg.DagsterInstance, job: dg.JobDefinition, arguments: dict[str, Any]) -> RunResult:
    run_config, tags = arguments.get("run_config", {}) | QUIET, arguments.get("tags", {}) | FROM_CLI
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
def sole_run(home: Home) -> Iterator[dg.DagsterInstance]:
    """Every run happens inside this, whoever started it. So while the run lock is free, none is alive."""
    with home.run_lock(), open_instance(home) as instance:
        _fail_orphans(instance)
        _prune_history(home, instance)
        try:
            yield instance
        except Exception as error:
            if drop_damaged(home):  # Rot leaves a file's time alone, so the look before a run misses it.
                raise HarvestError(LAKE_DAMAGED) from error
            raise


def first_failure(instance: dg.DagsterInstance, run_id: str) -> str | None:
    for entry in instance.all_logs(run_id, of_type={dg.DagsterEventType.STEP_FAILURE, dg.DagsterEventType.RUN_FAILURE}):
        event = entry.get_dagster_event()
        error = getattr(event.event_specific_data, "error", None)
        reason = (error.cause or error).message.strip() if error else event.message
        return f"{event.step_key or event.job_name}: {reason}"
    return None


def _prune_history(home: Home, instance: dg.DagsterInstance) -> None:
    keep = DaemonSettings.load(home).keep_runs
    if instance.get_runs_count() > keep + keep // 10:  # The slack spares most runs the work.
        delete_runs(instance, [run.run_id for run in instance.get_runs()[keep:] if run.is_finished][-_PRUNED_AT_ONCE:])


def _fail_orphans(instance: dg.DagsterInstance) -> None:
    """A killed run keeps its status, and with it its place in the queue."""
    started = dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED])
    never_started = dg.RunsFilter(statuses=[dg.DagsterRunStatus.NOT_STARTED], tags=FROM_CLI)
    for run in (*instance.get_runs(started), *instance.get_runs(never_started)):
        instance.report_run_failed(run, "Its process ended before it did.")
