"""The job that the CLI, the sensor and the timer all run, and the part of it that other machines can."""

from collections.abc import Sequence
from typing import Any

import dagster as dg

from harvest_assets.store.clock import now
from harvest_assets.work.calendar import partition_of

UNDER_WAY = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]

harvest_job = dg.define_asset_job(
    "harvest",
    selection=dg.AssetSelection.groups("transcripts", "lessons"),
    description="From the agents' files to the published lessons.",
)

days_job = dg.define_asset_job(
    "days",
    selection=(dg.AssetSelection.groups("transcripts") - dg.AssetSelection.assets("intake")).without_checks(),
    description="Only the daily stages, which need no ledger: what a cluster's workers run.",
)


def run_arguments(days: Sequence[str], history_days: Sequence[str] = (), **scope: bool) -> dict[str, Any]:
    """One run over these days, for `execute_in_process` or a `RunRequest`. `scope` holds fields of `Scope`."""
    # A day that a wrong clock put in the future is no partition yet, so it can only be an extra one.
    today = partition_of(now())
    last = max((day for day in days if day <= today), default=today)
    extra_days = [day for day in days if day != last]
    config = {"extra_days": extra_days, "history_days": list(history_days), **scope}
    return {"partition_key": last, "run_config": {"resources": {"scope": {"config": config}}}}


def scope_of(arguments: dict[str, Any]) -> dict[str, Any]:
    scope: dict[str, Any] = arguments["run_config"]["resources"]["scope"]["config"]
    return scope
