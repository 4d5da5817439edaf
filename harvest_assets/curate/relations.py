"""How two learnings relate."""

from harvest_assets.store.ledger import Ledger

REFINES = "refines"
CONFLICTS = "conflicts_with"
SUPERSEDES = "supersedes"
TWIN = "twin"  # The same lesson, but not merged: in two projects, say, or both decided on.
APART = "apart"  # The person said that they are neither the same nor in conflict.
RESEMBLES = "resembles"  # Judged distinct, but so close that it may be a paraphrase which the judge missed.
_MUTUAL = (CONFLICTS, TWIN, APART, RESEMBLES)

_RELATED = """
SELECT dst_id FROM relations WHERE src_id = :id AND relation = :relation
UNION SELECT src_id FROM relations WHERE dst_id = :id AND relation = :relation ORDER BY 1
"""


def relate(ledger: Ledger, src_id: str, relation: str, dst_id: str) -> None:
    if src_id != dst_id:
        ledger.execute("INSERT OR IGNORE INTO relations VALUES (?, ?, ?)", _stored(src_id, relation, dst_id))


def unrelate(ledger: Ledger, src_id: str, relation: str, dst_id: str) -> None:
    row = _stored(src_id, relation, dst_id)
    ledger.execute("DELETE FROM relations WHERE src_id = ? AND relation = ? AND dst_id = ?", row)


def related(ledger: Ledger, learning_id: str, relation: str, status: str | None = None) -> list[str]:
    """The learnings at the other end, whichever way the relation points."""
    others = [other for (other,) in ledger.execute(_RELATED, {"id": learning_id, "relation": relation})]
    has_status = "SELECT 1 FROM learnings WHERE learning_id = ? AND status = ?"
    return [other for other in others if not status or ledger.execute(has_status, (other, status)).fetchone()]


def _stored(src_id: str, relation: str, dst_id: str) -> tuple[str, str, str]:
    return (dst_id, relation, src_id) if relation in _MUTUAL and dst_id < src_id else (src_id, relation, dst_id)
