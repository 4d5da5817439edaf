"""What time does to a learning: it goes stale, or waits too long and expires. New evidence reverses both."""

from datetime import timedelta

from harvest_assets.store.clock import now, stamp
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.settings.curation import LessonSettings

# A lesson that only ever was added by hand has no session in which to be seen again.
_TURNING = "SELECT rowid FROM learnings WHERE stale != (sessions > 0 AND last_seen < :stale_before)"
_OVERDUE = "status = 'pending' AND first_shown_at < :expired_before AND last_seen < :expired_before"
_EXPIRING = f"SELECT learning_id, sessions FROM learnings WHERE {_OVERDUE} ORDER BY learning_id"
_REVIVED = "SELECT learning_id FROM learnings WHERE status = 'expired' AND sessions > sessions_at_expiry ORDER BY 1"


def aging_is_due(ledger: Ledger, settings: LessonSettings) -> bool:
    return any(ledger.execute(query, _cutoffs(settings)).fetchall() for query in (_TURNING, _EXPIRING))


def age(ledger: Ledger, settings: LessonSettings) -> None:
    """Inside the caller's transaction."""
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
        "stale_before": stamp(now() - timedelta(days=settings.stale_days)),
        "expired_before": stamp(now() - timedelta(days=settings.expire_days)),
    }
