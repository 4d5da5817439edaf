"""A learning goes stale when its project goes on without it, and expires when it waits too long for review.

New evidence reverses both.
"""

from datetime import timedelta

from harvest_assets.store.clock import now, stamp
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.settings.sections import LessonSettings

_LATER_SESSIONS = 5  # One visit to a project that rests says nothing of its lessons.
# A lesson that only ever was added by hand has no session in which to be seen again.
_TURNING = f"""
WITH starts AS (SELECT project, min(day) AS day FROM transcripts WHERE NOT subagent GROUP BY project, session_id),
numbered AS (
    SELECT project, day, row_number() OVER (PARTITION BY project ORDER BY day DESC) AS number
    FROM (SELECT project, day FROM starts WHERE project NOT NULL UNION ALL SELECT '', day FROM starts)
),
went_on AS MATERIALIZED (
    SELECT project, min(date(max(day), :stale_days), min(day)) AS since FROM numbered
    WHERE number <= {_LATER_SESSIONS} GROUP BY project HAVING count(*) = {_LATER_SESSIONS}
)
SELECT l.rowid FROM learnings l LEFT JOIN went_on ON went_on.project = coalesce(l.project, '')
WHERE stale != (sessions > 0 AND substr(last_seen, 1, 10) < coalesce(since, ''))
"""
_OVERDUE = "status = 'pending' AND first_shown_at < :expired_before AND last_seen < :expired_before"
_EXPIRING = f"SELECT learning_id, sessions FROM learnings WHERE {_OVERDUE} ORDER BY learning_id"
_REVIVED = "SELECT learning_id FROM learnings WHERE status = 'expired' AND sessions > sessions_at_expiry ORDER BY 1"


def aging_is_due(ledger: Ledger, settings: LessonSettings) -> bool:
    return any(ledger.execute(query, _cutoffs(settings)).fetchall() for query in (_TURNING, _EXPIRING))


def age(ledger: Ledger, settings: LessonSettings) -> None:
    """Marks lessons as stale or expired, inside the caller's transaction."""
    from harvest_assets.curate.journal import HARVEST, Decision  # It loads the ranker, which an idle run is spared.

    cutoffs = _cutoffs(settings)
    ledger.execute(f"UPDATE learnings SET stale = NOT stale WHERE rowid IN ({_TURNING})", cutoffs)
    for (learning_id,) in ledger.execute(_REVIVED).fetchall():
        decision = Decision(ledger, HARVEST, "new evidence came")
        decision.change(learning_id, "revive", status="pending", first_shown_at=None)
    for learning_id, sessions in ledger.execute(_EXPIRING, cutoffs).fetchall():
        decision = Decision(ledger, HARVEST, f"it waited {settings.expire_days} days after it was first shown")
        decision.change(learning_id, "expire", status="expired", sessions_at_expiry=sessions)


def _cutoffs(settings: LessonSettings) -> dict[str, str]:
    return {
        "stale_days": f"-{settings.stale_days} days",
        "expired_before": stamp(now() - timedelta(days=settings.expire_days)),
    }
