"""The research worker. It has a job of its own, so that it runs only when asked to or scheduled."""

from typing import Any

import dagster as dg
from pydantic import Field

from harvest_assets.defs.jobs import NO_DAEMON, SCHEDULE_STATUS, UNDER_WAY
from harvest_assets.defs.publication import lineage_db
from harvest_assets.defs.resources import LockedStore, Scope, table_metadata
from harvest_assets.research.queue import scheduled_work_is_due
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.tables.research import BRIEFS


class Batch(dg.Config):
    limit: int | None = Field(default=None, ge=1, description="Targets to take. Unset means `research.limit`.")


@dg.asset(
    deps=[lineage_db], description=BRIEFS.doc, group_name="research", kinds={"sqlite"}, metadata=table_metadata(BRIEFS)
)
def briefs(config: Batch, store: LockedStore, scope: Scope) -> dg.MaterializeResult[None]:
    from harvest_assets.deliver.exports.upkeep import refresh_now
    from harvest_assets.research.worker import work

    tally = work(store.home, config.limit, scope.paid, scope.unattended)
    with open_ledger(store.home) as ledger:
        refresh_now(store.home, ledger)  # So that a vault has the new briefs at once.
        (rows,) = ledger.execute("SELECT count(*) FROM briefs").fetchone()
    return dg.MaterializeResult(metadata={"dagster/row_count": rows, **tally})


research_job = dg.define_asset_job("research", selection=[briefs], description="Researches the terms that are due.")


def research_arguments(limit: int | None, unattended: bool) -> dict[str, Any]:
    scope = {"config": {"history_days": [], "unattended": unattended}}
    return {"run_config": {"ops": {"briefs": {"config": {"limit": limit}}}, "resources": {"scope": scope}}}


# The daemon starts every schedule, so the switch is a setting, which the timer heeds too.
@dg.schedule(
    job=research_job,
    cron_schedule="30 * * * *",
    default_status=SCHEDULE_STATUS,
    description="Off until: harvest research schedule on",
)
def research_schedule(context: dg.ScheduleEvaluationContext, scope: Scope) -> dg.RunRequest | dg.SkipReason:
    if NO_DAEMON is not None:
        return NO_DAEMON
    if context.instance.get_runs_count(dg.RunsFilter(job_name=research_job.name, statuses=UNDER_WAY)):
        return dg.SkipReason("The last research run has not ended.")
    with open_ledger(scope.home) as ledger:
        if scheduled_work_is_due(scope.home, ledger):
            return dg.RunRequest(**research_arguments(None, unattended=True))
    return dg.SkipReason("Nothing is due, or `research.schedule` is off.")
