"""The DuckDB file that everything else reads, its checks, and what is handed on from it."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from harvest_assets.defs.internals import erase_errors
from harvest_assets.defs.resources import LockedStore, Scope, check_results, table_metadata
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.tables import lake_tables, published_tables
from harvest_assets.store.tables.learnings import DELIVERIES, EXPORTS, LEARNINGS
from harvest_assets.store.tables.research import BRIEFS

_WITH_A_STEP = {table.name for table in (*lake_tables(), LEARNINGS, DELIVERIES, BRIEFS)}
# People and agents write these at any time, in the ledger. Every publication copies them.
LEDGER_TABLES = [
    dg.AssetSpec(
        published.table.name,
        description=published.table.doc,
        deps=["lineage_db"],
        group_name="from_the_ledger",
        kinds={"duckdb"},
        metadata=table_metadata(published.table),
    )
    for published in published_tables()
    if published.table.name not in _WITH_A_STEP
]
_CHECKS = {
    "sightings_are_quoted": "The quotes of groups and of a model's answers occur in their turns too.",
    "edges_resolve": "Both ends of every edge exist.",
}


@dg.asset(
    deps=["provenance_edges", "search_index"],
    group_name="lessons",
    kinds={"duckdb"},
    check_specs=[
        dg.AssetCheckSpec(name, asset="lineage_db", description=rule, blocking=True) for name, rule in _CHECKS.items()
    ],
)
def lineage_db(
    context: dg.AssetExecutionContext, store: LockedStore
) -> Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult | dg.AssetMaterialization]:
    """`harvest.duckdb`: built aside, checked, and only then swapped in."""
    from harvest_assets.pipeline.publication import Audit, ChecksFailed, publish_run

    audit = Audit(store.home)
    if audit.lets_through:  # Text is being purged.
        erase_errors(context.instance, context.run.run_id)
    try:
        rows = publish_run(store.home, audit)
    except ChecksFailed:
        yield from check_results(audit, "lineage_db")
        raise
    metadata: dict[str, Any] = {"path": dg.MetadataValue.path(store.home.lineage), **rows}
    yield dg.MaterializeResult(metadata=metadata, check_results=check_results(audit, "lineage_db"))
    for spec in LEDGER_TABLES:
        yield dg.AssetMaterialization(spec.key, metadata={"dagster/row_count": rows[spec.key.path[-1]]})


@dg.asset_check(
    asset="intake",
    additional_deps=[lineage_db],
    description="Each agent's newest files still give sessions in which a person speaks.",
)
def new_files_are_understood(scope: Scope) -> dg.AssetCheckResult:
    from harvest_assets.sources.drift import silent_drift
    from harvest_assets.store.lineage import read_lineage

    with read_lineage(scope.home) as db:
        signs = [f"{drift.agent}: {drift.sign} ({drift.source_path})" for drift in silent_drift(db)]
    return dg.AssetCheckResult(
        passed=not signs,
        severity=dg.AssetCheckSeverity.WARN,
        description=f"{'; '.join(signs)}." if signs else None,
        metadata={"signs": signs},
    )


@dg.asset(deps=[lineage_db], group_name="lessons", kinds={"sqlite"})
def model_verdicts(store: LockedStore, scope: Scope) -> dg.MaterializeResult[None]:
    """The decisions of the stronger model that `models.judge` names, on conflicts and the review queue."""
    from harvest_assets.reading.judging import judge_shortlist

    verdicts = judge_shortlist(store.home, scope.unattended) if scope.paid else {}
    return dg.MaterializeResult(metadata={"verdicts": sum(verdicts.values()), **verdicts})


@dg.asset(deps=[lineage_db, model_verdicts], group_name="lessons", kinds={"markdown"}, metadata=table_metadata(EXPORTS))
def exports(store: LockedStore) -> dg.MaterializeResult[None]:
    """The rule files, skills, tables and vaults that `harvest export` set up. Only changed files are written."""
    from harvest_assets.deliver.exports.upkeep import refresh_all

    with open_ledger(store.home) as ledger:
        plans = refresh_all(store.home, ledger)
    changed, problems = sum(len(plan.changes) for plan in plans), sum(len(plan.problems) for plan in plans)
    counts = {"dagster/row_count": len(plans), "files_changed": changed, "problems": problems}
    return dg.MaterializeResult(metadata=counts)


@dg.asset(deps=[exports], group_name="lessons", kinds={"duckdb"}, metadata=table_metadata(DELIVERIES))
def deliveries(store: LockedStore) -> dg.MaterializeResult[None]:
    """Each lesson that a hook, the MCP server or an exported file handed to an agent."""
    from harvest_assets.deliver.deliveries import publish_deliveries

    with open_ledger(store.home) as ledger:
        publish_deliveries(store.home, ledger)
        (rows,) = ledger.execute("SELECT count(*) FROM deliveries").fetchone()
    return dg.MaterializeResult(metadata={"dagster/row_count": rows})
