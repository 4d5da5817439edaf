"""The end of the graph: the edges, and the DuckDB file that everything else reads."""

import dagster as dg

from harvest_assets.defs.metadata import table_metadata
from harvest_assets.defs.resources import LockedStore
from harvest_assets.store.tables.findings import EDGES
from harvest_assets.store.tables.transcripts import SESSIONS


@dg.asset(deps=["learnings"], group_name="lessons", kinds={"parquet"}, metadata=table_metadata(EDGES))
def provenance_edges(store: LockedStore) -> dg.MaterializeResult[None]:
    """Links each candidate to its turns, session and files, and each file to the sessions that discussed it."""
    from harvest_assets.work.provenance import write_edges

    return dg.MaterializeResult(metadata={"dagster/row_count": write_edges(store.home)})


@dg.asset(
    deps=[provenance_edges, "search_index"], group_name="lessons", kinds={"duckdb"}, metadata=table_metadata(SESSIONS)
)
def lineage_db(store: LockedStore) -> dg.MaterializeResult[None]:
    """`harvest.duckdb`, built aside and swapped in. The schema shown is that of `sessions`, the root of its tables."""
    from harvest_assets.work.publication import publish_run

    listing = publish_run(store.home)
    counts = {table: listing.rows(table) for table in ("raw_transcripts", "chunks")}
    path = dg.MetadataValue.path(store.home.lineage)
    return dg.MaterializeResult(metadata={"dagster/row_count": listing.rows(SESSIONS.name), "path": path, **counts})
