"""The daily tables, and `sessions`, which joins their days. Everything later reads the days through it.

They are one step, so that a day which fails holds back no other, and so that a run pays for no day between its own.
The step reports each day itself. Only `sessions` opens the ledger, so the rest can run on other machines.
"""

from collections.abc import Collection, Iterator, Sequence

import dagster as dg

from harvest_assets.defs.internals import plan_days, record_days, withdraw_days
from harvest_assets.defs.jobs import DAYS, days_of_run, show_days
from harvest_assets.defs.resources import LockedStore, Scope, check_results, table_metadata
from harvest_assets.pipeline.days.status import DAILY_TABLES, STAGES, DayResult, after_joining, row_counts
from harvest_assets.store import lake
from harvest_assets.store.home import Home
from harvest_assets.store.phrases import counted
from harvest_assets.store.tables.transcripts import SESSIONS, TURNS

_NAMED_FILES = 20
_UPSTREAM = dict(zip(STAGES, ("intake", *STAGES), strict=False))

_DAILY = [
    dg.AssetSpec(
        table.name,
        description=table.doc,
        deps=[_UPSTREAM[stage]],
        group_name="days",
        kinds={"parquet"},
        metadata=table_metadata(table),
        partitions_def=DAYS,
        skippable=True,
    )
    for stage, tables in STAGES.items()
    for table in tables
]
_SESSIONS = dg.AssetSpec(
    SESSIONS.name,
    description=f"{SESSIONS.doc} It joins the finished days, and gives what a fork copied to the first that held it.",
    deps=DAILY_TABLES,
    group_name="lessons",
    kinds={"parquet"},
    metadata=table_metadata(SESSIONS),
    skippable=True,
)
_CHECKS = [
    dg.AssetCheckSpec(
        "ids_are_unique",
        asset=SESSIONS.name,
        blocking=True,
        description="No session, turn, chunk or candidate shares its id.",
    ),
    dg.AssetCheckSpec(
        "quotes_exist",
        asset=SESSIONS.name,
        blocking=True,
        description="Every quote occurs, word for word, in the turn that it cites.",
    ),
    # A warning: what was understood is still worth publishing.
    dg.AssetCheckSpec("records_are_understood", asset=TURNS.name, description="No words or tool calls seem lost."),
]


def without_daily_inputs(step: dg.AssetsDefinition) -> dg.AssetsDefinition:
    """The same asset, whose daily dependencies stay in the graph, but are no inputs of the step.

    As inputs, Dagster would wait for them to be yielded, and refuse a run that is not one range.
    """
    return dg.AssetsDefinition(
        node_def=step.op,
        specs=list(step.specs),
        keys_by_input_name={
            name: key for name, key in step.keys_by_input_name.items() if key.path[-1] not in DAILY_TABLES
        },
        keys_by_output_name=step.keys_by_output_name,
        check_specs_by_output_name=step.check_specs_by_output_name,
        can_subset=step.can_subset,
        backfill_policy=dg.BackfillPolicy.single_run(),
    )


@without_daily_inputs
@dg.multi_asset(specs=[*_DAILY, _SESSIONS], check_specs=_CHECKS, can_subset=True)
def mine_days(
    context: dg.AssetExecutionContext, store: LockedStore, scope: Scope
) -> Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]:
    home, selected = store.home, {key.path[-1] for key in context.selected_asset_keys}
    stages = [stage for stage, tables in STAGES.items() if any(table.name in selected for table in tables)]
    results = _run_stages(context, scope, stages) if stages else []
    failed = [result for result in results if result.error]
    unfinished = {result.day for result in results if not result.is_complete}
    joined = None
    try:
        if SESSIONS.name in selected and not failed:
            from harvest_assets.store.join_days import join_days

            joined = join_days(home)
            unfinished, recounted = after_joining(home, joined)
            results = list({result.day: result for result in (*recounted, *results)}.values())
    finally:  # After the join, since only that knows which rows are copies.
        withdraw_days(context.instance, DAILY_TABLES, unfinished)
        record_days(context.instance, row_counts(home, [it for it in results if it.is_complete]), context)
    if failed and (error := failed[0].error):
        context.log.error(f"{counted(len(failed), 'day')} failed: {', '.join(result.day for result in failed)}")
        raise error
    if joined is not None:
        yield dg.MaterializeResult(asset_key=SESSIONS.name, metadata={"dagster/row_count": joined.rows(SESSIONS.name)})
        yield from _checked(home, joined, {key.name for key in context.selected_asset_check_keys})


def _run_stages(context: dg.AssetExecutionContext, scope: Scope, stages: Sequence[str]) -> list[DayResult]:
    from harvest_assets.pipeline.days.runner import run_stages
    from harvest_assets.pipeline.head_start import finish_days

    own_days = days_of_run(context)
    days = sorted({*own_days, *scope.extra_days})
    tables = [table.name for stage in stages for table in STAGES[stage]]
    plan_days(context, tables, sorted(set(days).difference(own_days)))
    show_days(context)
    history_days = set(days if scope.history_days is None else scope.history_days)
    return finish_days() or run_stages(scope.home, stages, days, history_days, scope.one_core)


def _checked(home: Home, joined: lake.Listing, names: Collection[str]) -> Iterator[dg.AssetCheckResult]:
    from harvest_assets.pipeline.publication import Audit
    from harvest_assets.sources.drift import poorly_understood, unknown_shares
    from harvest_assets.store.lake_views import open_lake

    audit = Audit(home)
    with open_lake(home, joined) as db:
        db.execute("USE lake")
        audit.check_days(db, joined)
        files = list(map(str, poorly_understood(db, shares := unknown_shares(db))))
    drift = dg.AssetCheckResult(
        asset_key=TURNS.name,
        check_name="records_are_understood",
        passed=not files,
        severity=dg.AssetCheckSeverity.WARN,
        description=f"Records of {counted(len(files), 'file')} are not understood: {files[0]}." if files else None,
        metadata={
            "files": files[:_NAMED_FILES],
            "file_count": len(files),
            **{f"unknown_share_{agent}": share for agent, share in shares.items()},
        },
    )
    yield from (result for result in (drift, *check_results(audit, SESSIONS.name)) if result.check_name in names)
    audit.stop_if_failed()
