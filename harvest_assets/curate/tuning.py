"""The person's promotions and rejections tune the ranker's scores, in this store only."""

import json

from harvest_assets.curate import learnings
from harvest_assets.curate.journal import HARVEST
from harvest_assets.extract.ranker.scoring import rescore, tune
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.state import json_key

_TUNING = json_key("ranker_tuning", list[float])
_DECIDED = """
SELECT features, status = 'promoted' FROM learnings JOIN members ON candidate_id = text_from
WHERE status IN ('promoted', 'rejected') AND status_by != ? ORDER BY candidate_id
"""
_UNTUNED = """
SELECT candidate_id, learning_id, features FROM members
WHERE tuned_score IS NULL AND json_array_length(CAST(features AS TEXT)) = ?
"""


def tune_scores(ledger: Ledger) -> None:
    """Scores the members by the person's decisions, inside the caller's transaction.

    While the decisions stay the same, only new members are scored.
    """
    tuning = tune([(json.loads(features), promoted) for features, promoted in ledger.execute(_DECIDED, (HARVEST,))])
    touched = set()
    if tuning != (_TUNING.get(ledger) or []):
        _TUNING.set(ledger, tuning)
        reset = "UPDATE members SET tuned_score = NULL WHERE tuned_score IS NOT NULL RETURNING learning_id"
        touched = {learning_id for (learning_id,) in ledger.execute(reset)}
    for candidate_id, learning_id, features in ledger.execute(_UNTUNED, (len(tuning),)).fetchall() if tuning else ():
        score = rescore(json.loads(features), tuning)
        ledger.execute("UPDATE members SET tuned_score = ? WHERE candidate_id = ?", (score, candidate_id))
        touched.add(learning_id)
    learnings.refresh(ledger, touched)
