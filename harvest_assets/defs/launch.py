"""Runs the graph inside this process, and records the run where the UI shows it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg

from harvest_assets.defs.history import prune_history
from harvest_assets.defs.instance import open_instance
from harvest_assets.defs.jobs import scope_of
from harvest_assets.defs.rebuilding import rebuilding_history
from harvest_assets.store.errors import HarvestError, causes_of
from harvest_assets.store.home import Home
from harvest_assets.store.lake import LAKE_DAMAGED
from harvest_assets.store.settings.cluster import ClusterSettings
from harvest_assets.store.upkeep import drop_damaged

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
FROM_CLI = {"harvest/launched_by": "cli"}


def run_graph(home: Home, job: dg.JobDefinition, arguments: dict[str, Any]) -> list[str]:
    """Returns the names of the asset checks that failed."""
    try:
        return rebuilding_history(home, lambda: _run_graph(home, job, arguments))
    except BaseException as error:
        if any(map(_is_ctrl_c, causes_of(error))):
            raise KeyboardInterrupt from None
        raise


def _is_ctrl_c(error: BaseException) -> bool:
    """Dagster has a class of its own for it, and DuckDB only a message."""
    interrupts = (KeyboardInterrupt, dg.DagsterExecutionInterruptedError)
    return isinstance(error, interrupts) or str(error) == "Query interrupted"


def _run_graph(home: Home, job: dg.JobDefinition, arguments: dict[str, Any]) -> list[str]:
    cluster = ClusterSettings.usable(home)
    with sole_run(home) as instance:
        if cluster.redis_url and scope_of(arguments)["history_days"]:  # Only a backfill is worth the hand-over.
            from harvest_assets.defs.cluster.backfill import backfill_on_workers

            return backfill_on_workers(instance, job, arguments, cluster)
        return execute_here(instance, job, arguments)


def execute_here(instance: dg.DagsterInstance, job: dg.JobDefinition, arguments: dict[str, Any]) -> list[str]:
    arguments = {**arguments, "run_config": arguments.get("run_config", {}) | QUIET}
    result = job.execute_in_process(instance=instance, tags=FROM_CLI, **arguments)
    return [check.check_name for check in result.get_asset_check_evaluations() if not check.passed]


@contextmanager
def sole_run(home: Home) -> Iterator[dg.DagsterInstance]:
    """Every run happens inside this, whoever started it. So while the run lock is free, none is alive."""
    with home.run_lock(), open_instance(home) as instance:
        _fail_orphans(instance)
        prune_history(home, instance)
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


def _fail_orphans(instance: dg.DagsterInstance) -> None:
    """A killed run keeps its status, and with it its place in the queue."""
    started = dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED])
    never_started = dg.RunsFilter(statuses=[dg.DagsterRunStatus.NOT_STARTED], tags=FROM_CLI)
    for run in (*instance.get_runs(started), *instance.get_runs(never_started)):
        instance.report_run_failed(run, "Its process ended before it did.")
