"""The job that the CLI, the sensor and the timer all run, the part of it that other machines can, and a run's days."""

import os
import re
import warnings
from collections.abc import Collection, Sequence
from datetime import date
from typing import Any

import dagster as dg

from harvest_assets.admin.daemon.hosting import HOSTED_BY
from harvest_assets.ingest.calendar import FIRST_DAY

# Users can do nothing about it. Every module with a daily asset imports this one first.
warnings.filterwarnings("ignore", ".*(backfill_policy|BackfillPolicy)", dg.BetaWarning)

DAYS = dg.DailyPartitionsDefinition(start_date=FIRST_DAY.isoformat(), end_offset=1)  # Today is a partition too.
UNDER_WAY = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
DAYS_TAG = "days"
# The sensor and schedules are on under `harvest daemon`, and stopped under plain `dagster dev`. The UI shows them as
# the daemon has them, but mines only what it is asked to.
_HOST = os.environ.get(HOSTED_BY)
SENSOR_STATUS = dg.DefaultSensorStatus.RUNNING if _HOST else dg.DefaultSensorStatus.STOPPED
SCHEDULE_STATUS = dg.DefaultScheduleStatus.RUNNING if _HOST else dg.DefaultScheduleStatus.STOPPED
NO_DAEMON = dg.SkipReason("This does nothing without the daemon. Run: harvest daemon start") if _HOST == "ui" else None
_NAMED_DAYS = 4
_UNBROKEN = re.compile(r"([\d-]+)(?: to ([\d-]+))?")

harvest_job = dg.define_asset_job(
    "harvest",
    selection=dg.AssetSelection.groups("transcripts", "days", "lessons", "digest"),
    description="From the agents' files to the published lessons and the digest.",
)

days_job = dg.define_asset_job(
    "days",
    selection=dg.AssetSelection.groups("days").without_checks(),
    description="Only the daily stages, which need no ledger: what a cluster's workers run.",
)


def run_arguments(
    days: Sequence[str], history_days: Sequence[str] = (), asked_days: Collection[str] = (), **scope: object
) -> dict[str, Any]:
    """One run over these days, for `execute_in_process` or a `RunRequest`. `scope` holds fields of `Scope`.

    `asked_days` are those of a backfill's range. The run is listed with them, though some may need no work.
    """
    config = {"extra_days": list(days), "history_days": list(history_days), **scope}
    return {"tags": days_tag({*days, *asked_days}), "run_config": {"resources": {"scope": {"config": config}}}}


def scope_of(arguments: dict[str, Any]) -> dict[str, Any]:
    scope: dict[str, Any] = arguments["run_config"]["resources"]["scope"]["config"]
    return scope


def days_tag(days: Collection[str]) -> dict[str, str]:
    """How the run list names them."""
    if not days:
        return {}
    first, last = min(days), max(days)
    if (date.fromisoformat(last) - date.fromisoformat(first)).days + 1 == len(days):
        return {DAYS_TAG: first if first == last else f"{first} to {last}"}
    few = len(days) <= _NAMED_DAYS
    return {DAYS_TAG: ", ".join(sorted(days)) if few else f"{len(days)} between {first} and {last}"}


def days_of_run(context: dg.AssetExecutionContext) -> list[str]:
    """The partitions that a run was launched with, as one from the UI is."""
    return list(context.partition_keys) if context.has_partition_key or context.has_partition_key_range else []


def show_days(context: dg.AssetExecutionContext) -> None:
    """Gives a run of unbroken days Dagster's own tags too. At its launch they would have had every day planned."""
    if not days_of_run(context) and (found := _UNBROKEN.fullmatch(context.run.tags.get(DAYS_TAG, ""))):
        first, last = found.groups()
        ends = {"dagster/asset_partition_range_start": first, "dagster/asset_partition_range_end": last}
        context.instance.add_run_tags(context.run.run_id, ends if last else {"dagster/partition": first})
