"""From candidates to learnings."""

import dagster as dg

from harvest_assets.defs.metadata import table_metadata
from harvest_assets.defs.resources import LockedStore
from harvest_assets.store.tables.learnings import LEARNINGS


@dg.asset(deps=["candidates"], group_name="lessons", kinds={"sqlite"})
def recurrences(store: LockedStore) -> dg.MaterializeResult[None]:
    """Groups what was said again by its subject, and what failed again by its error."""
    from harvest_assets.curate.update import update_recurrences

    counts = update_recurrences(store.home)
    return dg.MaterializeResult(metadata={"dagster/row_count": counts["groups"], **counts})


@dg.asset(
    deps=[recurrences, "model_answers"], group_name="lessons", kinds={"sqlite"}, metadata=table_metadata(LEARNINGS)
)
def learnings(store: LockedStore) -> dg.MaterializeResult[None]:
    """Merges the candidates that say the same thing, finds conflicts, and promotes what has earned it."""
    from harvest_assets.curate.update import update_learnings

    by_status = update_learnings(store.home)
    return dg.MaterializeResult(metadata={"dagster/row_count": sum(by_status.values()), **by_status})
