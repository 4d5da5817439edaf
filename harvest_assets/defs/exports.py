"""After the lineage: the files that agents and people read, and the record of what agents were given."""

import dagster as dg

from harvest_assets.defs.metadata import table_metadata
from harvest_assets.defs.resources import LockedStore
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.tables.deliveries import DELIVERIES, EXPORTS


@dg.asset(deps=["lineage_db"], group_name="lessons", kinds={"markdown"}, metadata=table_metadata(EXPORTS))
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
