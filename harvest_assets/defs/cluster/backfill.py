"""One backfill as several runs: intake here, the days on the workers, then the rest here, beside the ledger."""

from typing import Any

import dagster as dg

from harvest_assets.defs.cluster.broker import open_launcher
from harvest_assets.defs.cluster.dispatch import Dispatcher
from harvest_assets.defs.jobs import scope_of
from harvest_assets.defs.lessons import intake
from harvest_assets.defs.runs import RunResult, execute_here
from harvest_assets.pipeline.days.status import DAILY_TABLES
from harvest_assets.store.settings.sections import ClusterSettings


def backfill_on_workers(
    instance: dg.DagsterInstance, job: dg.JobDefinition, arguments: dict[str, Any], settings: ClusterSettings
) -> RunResult:
    """Takes the arguments of a run of the whole job."""
    scope = scope_of(arguments)
    graph = job.asset_layer.asset_graph
    rest = {*job.asset_layer.executable_asset_keys} - {intake.key, *map(dg.AssetKey, DAILY_TABLES)}
    # The checks read the joined days, so all run at the end, those of intake and of the daily assets too.
    checks = set(graph.asset_check_keys)
    execute_here(instance, job.get_subset(asset_selection={intake.key}, asset_check_selection=set()), {})
    with open_launcher(settings) as launcher:
        launcher.register_instance(instance)
        dispatcher = Dispatcher(instance, launcher, scope["history_days"], settings.lost_after_seconds)
        dispatcher.mine(scope["extra_days"])
    last_steps = job.get_subset(asset_selection=rest, asset_check_selection=checks)
    return execute_here(instance, last_steps, arguments)
