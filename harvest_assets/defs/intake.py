"""The top of the graph."""

import dagster as dg

from harvest_assets.defs.metadata import table_metadata
from harvest_assets.defs.resources import LockedStore
from harvest_assets.store.tables.transcripts import RAW_TRANSCRIPTS
from harvest_assets.work.intake import take_in


@dg.asset(group_name="transcripts", kinds={"sqlite"}, metadata=table_metadata(RAW_TRANSCRIPTS))
def intake(store: LockedStore) -> dg.MaterializeResult[None]:
    """Archives what is new in the tracked transcripts, and writes each day's manifest of them."""
    taken = take_in(store.home)
    counts = {"dagster/row_count": taken.files, "new_bytes": taken.new_bytes, "unreadable_files": taken.unreadable}
    return dg.MaterializeResult(metadata=counts)
