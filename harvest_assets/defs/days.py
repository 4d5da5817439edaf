"""The daily-partitioned assets. They never open the ledger, so they can run on other machines."""

import warnings
from collections.abc import Sequence

import dagster as dg

from harvest_assets.defs.metadata import table_metadata
from harvest_assets.defs.resources import Scope
from harvest_assets.store.schema import Table
from harvest_assets.store.tables.failures import FAILURES
from harvest_assets.store.tables.findings import CHUNKS, EVIDENCE, FOUND_CANDIDATES
from harvest_assets.store.tables.transcripts import RAW_TRANSCRIPTS, SKIPPED_RECORDS, TOOL_CALLS, TURNS
from harvest_assets.work.calendar import FIRST_DAY

DAYS = dg.DailyPartitionsDefinition(start_date=FIRST_DAY.isoformat(), end_offset=1)  # Today is a partition too.

# Users can do nothing about it.
warnings.filterwarnings("ignore", ".*(backfill_policy|BackfillPolicy)", dg.BetaWarning)


def _daily_asset(table: Table, upstream: str, also_counted: Sequence[Table] = ()) -> dg.AssetsDefinition:
    @dg.asset(
        name=table.name,
        description=table.doc,
        deps=[upstream],
        group_name="transcripts",
        kinds={"polars", "parquet"},
        metadata=table_metadata(table),
        partitions_def=DAYS,
        backfill_policy=dg.BackfillPolicy.single_run(),
    )
    def daily(context: dg.AssetExecutionContext, scope: Scope) -> None:
        from harvest_assets.work.days.runner import materialize_days  # An idle code location loads no Polars.

        own_days = set(context.partition_keys)
        days = sorted(own_days.union(scope.extra_days))
        history_days = set(days if scope.history_days is None else scope.history_days)
        # Only several days at once are spread over the cores.
        groups = [[day] for day in days] if scope.one_core else [days]
        done = (pair for group in groups for pair in materialize_days(scope.home, table.name, group, history_days))
        for day, listing in done:
            counts = {"dagster/partition_row_count": listing.rows(table.name)}
            counts |= {other.name: listing.rows(other.name) for other in also_counted}
            if day in own_days:
                context.add_asset_metadata(counts, partition_key=day)
            else:
                context.log_event(dg.AssetMaterialization(table.name, partition=day, metadata=counts))

    return daily


raw_transcripts = _daily_asset(RAW_TRANSCRIPTS, "intake")
turns = _daily_asset(TURNS, RAW_TRANSCRIPTS.name, [TOOL_CALLS, SKIPPED_RECORDS])
chunks = _daily_asset(CHUNKS, TURNS.name)
candidates = _daily_asset(FOUND_CANDIDATES, CHUNKS.name, [EVIDENCE, FAILURES])
