"""The daily digest. It has a job of its own, since the days that are due are not the days that a run mines."""

from datetime import date
from typing import Any

import dagster as dg

from harvest_assets.defs.days import DAYS
from harvest_assets.defs.jobs import run_arguments
from harvest_assets.defs.lineage import lineage_db
from harvest_assets.defs.metadata import table_metadata
from harvest_assets.defs.resources import LockedStore, Scope
from harvest_assets.deliver.digest.due import due_days
from harvest_assets.deliver.digest.files import page_path
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.tables.digest import DIGEST_DAYS, DIGEST_FINDINGS


@dg.asset(
    deps=[lineage_db],
    description=DIGEST_DAYS.doc,
    group_name="lessons",
    kinds={"sqlite"},
    metadata=table_metadata(DIGEST_DAYS),
)
def digest_days(store: LockedStore) -> dg.MaterializeResult[None]:
    from harvest_assets.deliver.digest.upkeep import mark_days

    return dg.MaterializeResult(metadata={"dagster/row_count": mark_days(store.home)})


@dg.asset(
    deps=[lineage_db, digest_days],
    description=DIGEST_FINDINGS.doc,
    group_name="digest",
    kinds={"duckdb"},
    metadata=table_metadata(DIGEST_FINDINGS),
    partitions_def=DAYS,
    backfill_policy=dg.BackfillPolicy.single_run(),
)
def daily_digest(context: dg.AssetExecutionContext, store: LockedStore, scope: Scope) -> None:
    from harvest_assets.deliver.digest.upkeep import deliver

    for day in sorted({*context.partition_keys, *scope.extra_days}):
        digest = deliver(store.home, date.fromisoformat(day), scope.paid, scope.unattended)
        path = page_path(store.home, digest.day)
        metadata: dict[str, Any] = {
            "dagster/partition_row_count": len(digest.findings),
            "sessions": sum(digest.scanned.sessions.values()),
            "new_lessons": len(digest.new_lessons),
            "to_review": digest.review_total,
            "path": dg.MetadataValue.path(path),
            "link": dg.MetadataValue.url(path.as_uri()),
        }
        if day in context.partition_keys:
            context.add_asset_metadata(metadata, partition_key=day)
        else:
            context.log_event(dg.AssetMaterialization(context.asset_key, partition=day, metadata=metadata))


digest_job = dg.define_asset_job("digest", selection=[daily_digest], description="Writes the digests of some days.")


# Hourly, so that a laptop which slept through the morning catches up, and a new hour or time zone needs no restart.
@dg.schedule(job=digest_job, cron_schedule="0 * * * *", description="Requests the digests that are due, if any are.")
def digest_schedule(scope: Scope) -> dg.RunRequest | dg.SkipReason:
    with open_ledger(scope.home) as ledger:
        days = [str(day) for day in due_days(scope.home, ledger)]
    return dg.RunRequest(**run_arguments(days, unattended=True)) if days else dg.SkipReason("No digest is due.")
