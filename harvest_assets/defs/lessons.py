"""The assets that are not daily, from intake to the edges. Late imports keep an idle daemon small."""

import dagster as dg

from harvest_assets.defs.resources import LockedStore, Scope, table_metadata
from harvest_assets.store.tables.findings import EDGES
from harvest_assets.store.tables.learnings import LEARNINGS
from harvest_assets.store.tables.spend import MODEL_ANSWERS


@dg.asset(group_name="transcripts", kinds={"sqlite"})
def intake(store: LockedStore) -> dg.MaterializeResult[None]:
    """Archives what is new in the tracked transcripts, and writes each day's manifest of them."""
    from harvest_assets.pipeline.head_start import finish_intake

    taken = finish_intake(store.home)
    counts = {"changed_files": taken.files, "new_bytes": taken.new_bytes, "unreadable_files": taken.unreadable}
    return dg.MaterializeResult(metadata=counts)


@dg.asset(deps=["sessions"], group_name="lessons", kinds={"sqlite"})
def search_index(store: LockedStore) -> dg.MaterializeResult[None]:
    """The words of every finished day's prompts, answers, commands and errors, and a title for each session."""
    from harvest_assets.search.indexing import index_run

    indexed = index_run(store.home)
    counts = {"titles": len(indexed.titles), "turns_added": indexed.added, "turns_removed": indexed.removed}
    return dg.MaterializeResult(metadata=counts)


@dg.asset(deps=["sessions"], group_name="lessons", kinds={"sqlite"})
def recurrences(store: LockedStore) -> dg.MaterializeResult[None]:
    """Groups what was said again by its subject, and what failed again by its error."""
    from harvest_assets.curate.update import update_recurrences

    return dg.MaterializeResult(metadata=update_recurrences(store.home))


@dg.asset(
    deps=["sessions", recurrences], group_name="lessons", kinds={"parquet"}, metadata=table_metadata(MODEL_ANSWERS)
)
def model_answers(store: LockedStore, scope: Scope) -> dg.MaterializeResult[None]:
    """What the chosen model finds, best-ranked sessions first and within the budget. Empty until one is chosen."""
    from harvest_assets.reading.headless import read_with_model

    output = read_with_model(store.home, scope.paid, scope.unattended, scope.batch)
    counts = {"dagster/row_count": output.rows(MODEL_ANSWERS.name), "candidates": output.rows("candidates")}
    return dg.MaterializeResult(metadata=counts)


@dg.asset(
    deps=["sessions", recurrences, model_answers],
    group_name="lessons",
    kinds={"sqlite"},
    metadata=table_metadata(LEARNINGS),
)
def learnings(store: LockedStore) -> dg.MaterializeResult[None]:
    """Merges the candidates that say the same thing, finds conflicts, and promotes what has earned it."""
    from harvest_assets.curate.update import update_learnings

    by_status = update_learnings(store.home)
    return dg.MaterializeResult(metadata={"dagster/row_count": sum(by_status.values()), **by_status})


@dg.asset(deps=["sessions", learnings], group_name="lessons", kinds={"parquet"}, metadata=table_metadata(EDGES))
def provenance_edges(store: LockedStore) -> dg.MaterializeResult[None]:
    """Links each candidate to its turns, session and files, and each file to the sessions that discussed it.

    The published `edges` adds those of learnings, so its row count is with `lineage_db`.
    """
    from harvest_assets.pipeline.provenance import write_edges

    return dg.MaterializeResult(metadata={"edges_of_candidates_and_files": write_edges(store.home)})
