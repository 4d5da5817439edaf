"""The changes of status that Harvest makes by itself: promotion, its withdrawal, and going stale."""

from datetime import timedelta

from harvest_assets.curate import learnings, relations
from harvest_assets.curate.journal import HARVEST, Decision
from harvest_assets.curate.scope import UNRESOLVED
from harvest_assets.store.clock import now, stamp
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.settings.sections import LessonSettings

_DESERVING = """
SELECT learning_id, earned FROM learnings
WHERE status = 'pending' AND status_by = :harvest AND earned IS NOT NULL AND NOT stale AND known_in IS NULL
    AND compared AND rules_checked IS NOT NULL AND instr(coalesce(project, ''), :unresolved) != 1
ORDER BY first_seen, learning_id
"""
_UNEARNED = """
SELECT learning_id FROM learnings WHERE status = 'promoted' AND status_by = :harvest
    AND (earned IS NULL OR instr(project, :unresolved) = 1) ORDER BY learning_id
"""
_ALIKE = (relations.TWIN, relations.REFINES, relations.RESEMBLES)
_NAMES = {"harvest": HARVEST, "unresolved": UNRESOLVED}


def promote_earned(ledger: Ledger) -> None:
    """Promotes the lessons that have earned it, oldest first, so that of two that conflict the same one is promoted,
    however they were spread over runs.
    """
    for learning_id, earned in ledger.execute(_DESERVING, _NAMES).fetchall():
        if not (is_contested(ledger, learning_id) or echoes_a_refusal(ledger, learning_id)):
            Decision(ledger, HARVEST, earned).change(learning_id, "promote", status="promoted")


def is_contested(ledger: Ledger, learning_id: str) -> bool:
    return bool(relations.related(ledger, learning_id, relations.CONFLICTS, "promoted"))


def echoes_a_refusal(ledger: Ledger, learning_id: str) -> bool:
    """Whether it may be a lesson that was rejected, superseded or taken back, in words that did not merge with it."""
    project = learnings.get(ledger, learning_id)["project"]
    likes = (learnings.get(ledger, key) for how in _ALIKE for key in relations.related(ledger, learning_id, how))
    return any(
        like["status"] not in ("promoted", learnings.MERGED)
        and like["status_by"] != HARVEST
        and like["project"] in (project, None)
        for like in likes
    )


def withdraw_unearned(ledger: Ledger) -> None:
    for (learning_id,) in ledger.execute(_UNEARNED, _NAMES).fetchall():
        decision = Decision(ledger, HARVEST, "the evidence that promoted it is gone")
        decision.change(learning_id, "withdraw", status="pending")


# A learning goes stale when its project goes on without it, and expires when it waits too long for review.
#
# New evidence reverses both.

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
