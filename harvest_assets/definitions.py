"""The Dagster code location. It is made of whatever the modules of `defs` declare at their top level."""

from typing import TypeVar

import dagster as dg

from harvest_assets.defs.jobs import harvest_job
from harvest_assets.defs.publication import LEDGER_TABLES
from harvest_assets.defs.resources import RESOURCES
from harvest_assets.store.discovery import modules_in

T = TypeVar("T")


def _declared(kind: type[T]) -> list[T]:
    values = (value for module in modules_in("harvest_assets.defs") for value in vars(module).values())
    return list({id(value): value for value in values if isinstance(value, kind)}.values())


_STEPS = [asset for asset in _declared(dg.AssetsDefinition) if not isinstance(asset, dg.AssetChecksDefinition)]

defs = dg.Definitions(
    assets=[*_STEPS, *LEDGER_TABLES],
    asset_checks=_declared(dg.AssetChecksDefinition),
    jobs=_declared(type(harvest_job)),
    sensors=_declared(dg.SensorDefinition),
    schedules=_declared(dg.ScheduleDefinition),
    resources=RESOURCES,
    # A process per step would spend seconds importing; the daily stages fan out by themselves.
    executor=dg.in_process_executor,
)
