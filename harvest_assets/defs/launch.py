"""Runs the graph for a command: in this process, or with a backfill's days on workers."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg

from harvest_assets.defs.instance import open_instance, rebuilding_history
from harvest_assets.defs.internals import record_days
from harvest_assets.defs.jobs import scope_of
from harvest_assets.defs.runs import RunResult, end_orphans, execute_here, prune_history
from harvest_assets.pipeline.days.status import DAILY_TABLES
from harvest_assets.store.errors import HarvestError, causes_of, is_interruption
from harvest_assets.store.home import Home
from harvest_assets.store.lake import LAKE_DAMAGED
from harvest_assets.store.settings.sections import ClusterSettings
from harvest_assets.store.upkeep import drop_damaged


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
    """Records the days as done, with no run."""

    def record() -> None:
        with open_instance(home) as instance:
            new = {name: set(days) - instance.get_materialized_partitions(dg.AssetKey(name)) for name in DAILY_TABLES}
            record_days(instance, {name: dict.fromkeys(missing, 0) for name, missing in new.items()})

    rebuilding_history(home, record)


def _run_graph(home: Home, job: dg.JobDefinition, arguments: dict[str, Any]) -> RunResult:
    cluster = ClusterSettings.usable(home)
    with _sole_run(home) as instance:
        if cluster.redis_url and scope_of(arguments)["history_days"]:  # Only a backfill is worth the hand-over.
            from harvest_assets.defs.cluster.backfill import backfill_on_workers

            return backfill_on_workers(instance, job, arguments, cluster)
        return execute_here(instance, job, arguments)


@contextmanager
def _sole_run(home: Home) -> Iterator[dg.DagsterInstance]:
    with home.run_lock(), open_instance(home) as instance:
        end_orphans(home, instance, holding_the_lock=True)
        prune_history(home, instance)
        try:
            yield instance
        except Exception as error:
            if drop_damaged(home):  # Rot leaves a file's time alone, so the look before a run misses it.
                raise HarvestError(LAKE_DAMAGED) from error
            raise
