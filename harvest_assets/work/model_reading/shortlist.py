"""The learnings that the stronger model has yet to look at, from the ledger alone."""

import sqlite3

from harvest_assets.extract.models.choice import Choice
from harvest_assets.store.clock import stamp
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.settings.models import ModelSettings

JUDGING = "judging"  # The purpose of its calls.
# The review queue, conflicts first, without what anyone has decided on or taken back.
_UNJUDGED = """
WITH waiting AS (
    SELECT *, (SELECT count(*) FROM relations WHERE relation = 'conflicts_with' AND src_id = learning_id)
        + (SELECT count(*) FROM relations WHERE relation = 'conflicts_with' AND dst_id = learning_id) AS conflicts
    FROM learnings l WHERE status = 'pending' AND confidence != 'low' AND compared AND NOT (known OR stale OR decided)
        AND NOT EXISTS (SELECT 1 FROM decisions WHERE learning_id = l.learning_id AND undone)
)
SELECT learning_id, sessions || ' ' || conflicts AS question FROM waiting w
WHERE NOT EXISTS (
    SELECT 1 FROM judged WHERE learning_id = w.learning_id AND question = sessions || ' ' || conflicts
        AND coalesce(retry_at > ?, 1)
)
ORDER BY conflicts > 0 DESC, score DESC, learning_id
"""


def judge_of(home: Home, choice: Choice) -> Choice:
    return Choice(choice.extractor, ModelSettings.load(home).judge)


def unjudged(home: Home, ledger: Ledger) -> list[sqlite3.Row]:
    return ledger.execute(_UNJUDGED, (stamp(),)).fetchall() if ModelSettings.load(home).judge else []
