"""The assets that make paid calls."""

import dagster as dg

from harvest_assets.defs.metadata import table_metadata
from harvest_assets.defs.resources import LockedStore, Scope
from harvest_assets.store.tables.learnings import DECISIONS
from harvest_assets.store.tables.spend import MODEL_ANSWERS


@dg.asset(
    deps=["chunks", "recurrences"], group_name="lessons", kinds={"parquet"}, metadata=table_metadata(MODEL_ANSWERS)
)
def model_answers(store: LockedStore, scope: Scope) -> dg.MaterializeResult[None]:
    """What the chosen model finds, best-ranked sessions first and within the budget. Empty until one is chosen."""
    from harvest_assets.work.model_reading.reading import read_with_model

    shelf = read_with_model(store.home, scope.paid, scope.unattended)
    counts = {"dagster/row_count": shelf.rows(MODEL_ANSWERS.name), "candidates": shelf.rows("candidates")}
    return dg.MaterializeResult(metadata=counts)


@dg.asset(deps=["lineage_db"], group_name="lessons", kinds={"sqlite"}, metadata=table_metadata(DECISIONS))
def model_verdicts(store: LockedStore, scope: Scope) -> dg.MaterializeResult[None]:
    """The decisions of the stronger model that `models.judge` names, on conflicts and the review queue."""
    from harvest_assets.work.model_reading.judging import judge_shortlist

    verdicts = judge_shortlist(store.home, scope.unattended) if scope.paid else {}
    return dg.MaterializeResult(metadata={"dagster/row_count": sum(verdicts.values()), **verdicts})
