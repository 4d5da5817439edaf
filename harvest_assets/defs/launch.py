"""Runs the graph inside this process, and records the run where the UI shows it."""

from typing import Any

import dagster as dg

from harvest_assets.defs.instance import prepare_instance
from harvest_assets.store.home import Home

_IN_PROCESS = {"harvest/launched_by": "cli"}
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def run_graph(home: Home, job: dg.JobDefinition, arguments: dict[str, Any]) -> list[str]:
    """Returns the names of the asset checks that failed."""
    arguments = {**arguments, "run_config": arguments.get("run_config", {}) | _QUIET}
    with home.run_lock(), open_instance(home) as instance:
        _fail_orphans(instance)
        result = job.execute_in_process(instance=instance, tags=_IN_PROCESS, **arguments)
    return [check.check_name for check in result.get_asset_check_evaluations() if not check.passed]


def open_instance(home: Home) -> dg.DagsterInstance:
    return dg.DagsterInstance.from_config(prepare_instance(home)["DAGSTER_HOME"])


def _fail_orphans(instance: dg.DagsterInstance) -> None:
    """A killed run stays STARTED and keeps its place in the queue. Under the run lock, none can be alive."""
    unfinished = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTED]
    for run in instance.get_runs(dg.RunsFilter(statuses=unfinished, tags=_IN_PROCESS)):
        instance.report_run_failed(run, "Its process ended before it did.")
