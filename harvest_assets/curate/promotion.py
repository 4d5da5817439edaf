"""What Harvest decides by itself: promotion, and its withdrawal when the evidence goes. Callers hold a transaction."""

from harvest_assets.curate import learnings, relations
from harvest_assets.curate.journal import HARVEST, Decision
from harvest_assets.curate.scope import UNRESOLVED
from harvest_assets.store.ledger import Ledger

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
