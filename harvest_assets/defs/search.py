"""The index that `search --sessions` reads."""

import dagster as dg

from harvest_assets.defs.metadata import table_metadata
from harvest_assets.defs.resources import LockedStore
from harvest_assets.store.tables.titles import SESSION_TITLES


@dg.asset(deps=["candidates"], group_name="lessons", kinds={"sqlite"}, metadata=table_metadata(SESSION_TITLES))
def search_index(store: LockedStore) -> dg.MaterializeResult[None]:
    """The words of every finished day's prompts, answers, commands and errors, and a title for each session."""
    from harvest_assets.search.indexing import index_run

    indexed = index_run(store.home)
    counts = {"dagster/row_count": len(indexed.titles), "turns added": indexed.added, "turns removed": indexed.removed}
    return dg.MaterializeResult(metadata=counts)
