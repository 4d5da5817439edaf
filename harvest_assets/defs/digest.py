"""The daily digest. A run writes those of the partitions that it was launched with, or else those that are due."""

from collections.abc import Iterator
from datetime import date

import dagster as dg

from harvest_assets.defs.days import without_daily_inputs
from harvest_assets.defs.internals import plan_days, record_days
from harvest_assets.defs.jobs import DAYS, NO_DAEMON, SCHEDULE_STATUS, days_of_run, run_arguments, show_days
from harvest_assets.defs.publication import deliveries, lineage_db
from harvest_assets.defs.resources import LockedStore, Scope, table_metadata
from harvest_assets.digest.files import due_days, page_path
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.tables.digest import DIGEST_DAYS, DIGEST_FINDINGS

DIGEST_PAGES = "/digests"  # Where `harvest ui` shows them.


@dg.asset(
    deps=[lineage_db],
    description=DIGEST_DAYS.doc,
    group_name="lessons",
    kinds={"sqlite"},
    metadata=table_metadata(DIGEST_DAYS),
)
def digest_days(store: LockedStore) -> dg.MaterializeResult[None]:
    from harvest_assets.digest.upkeep import mark_days

    return dg.MaterializeResult(metadata={"dagster/row_count": mark_days(store.home)})


@without_daily_inputs
@dg.asset(
    # A backfill finds its days only along daily assets, so without `turns` it would leave the digest out.
    deps=["turns", lineage_db, digest_days, deliveries],
    output_required=False,  # It reports each day itself, since the due days are not the run's partitions.
    description=DIGEST_FINDINGS.doc,
    group_name="digest",
    kinds={"duckdb"},
    metadata=table_metadata(DIGEST_FINDINGS),
    partitions_def=DAYS,
)
def daily_digest(
    context: dg.AssetExecutionContext, store: LockedStore, scope: Scope
) -> Iterator[dg.AssetMaterialization]:
    from harvest_assets.digest.upkeep import days_with_turns, deliver

    name, days = DIGEST_FINDINGS.name, days_of_run(context)
    if len(days) > 1:  # A range may be years long, and most of it empty.
        active = days_with_turns(store.home, date.fromisoformat(days[0]), date.fromisoformat(days[-1]))
        record_days(context.instance, {name: {day: 0 for day in days if day not in active}}, context)
        days = [day for day in days if day in active]
    elif not days and context.run.job_name != digest_job.name:
        plan_days(context, [name], days := due_digests(store.home))
    if context.run.job_name == digest_job.name:
        plan_days(context, [name], scope.extra_days)
        show_days(context)
        days = sorted({*days, *scope.extra_days})
    for day in days:
        digest = deliver(store.home, date.fromisoformat(day), scope.paid, scope.unattended)
        yield dg.AssetMaterialization(
            name,
            partition=day,
            metadata={
                # Only a link: words kept in Dagster's storage would be out of `forget`'s reach.
                "link": dg.MetadataValue.url(f"{DIGEST_PAGES}/{day}"),
                "path": dg.MetadataValue.path(page_path(store.home, digest.day)),
                "dagster/partition_row_count": len(digest.findings),
                "sessions": sum(digest.scanned.sessions.values()),
                "new_lessons": len(digest.new_lessons),
                "to_review": digest.review_total,
            },
        )


def due_digests(home: Home) -> list[str]:
    with open_ledger(home) as ledger:
        return [str(day) for day in due_days(home, ledger)]


digest_job = dg.define_asset_job("digest", selection=[daily_digest], description="Writes the digests of some days.")


# Hourly, so that a laptop which slept through the morning catches up, and a new hour or time zone needs no restart.
@dg.schedule(
    job=digest_job,
    cron_schedule="0 * * * *",
    default_status=SCHEDULE_STATUS,
    description="Requests the digests that are due, while `harvest daemon` runs.",
)
def digest_schedule(scope: Scope) -> dg.RunRequest | dg.SkipReason:
    if NO_DAEMON is not None:
        return NO_DAEMON
    days = due_digests(scope.home)
    return dg.RunRequest(**run_arguments(days, unattended=True)) if days else dg.SkipReason("No digest is due.")
