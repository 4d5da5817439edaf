"""Takes a decision back, on every learning that it touched."""

import json
import sqlite3

from harvest_assets.curate import learnings
from harvest_assets.curate.journal import HARVEST, NOTHING, Decision, Earlier, Relation
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.ledger import Ledger

_MARK_UNDONE = "UPDATE decisions SET undone = 1, earlier = ? WHERE decision_id = ?"
_DECISION = "SELECT * FROM decisions WHERE decision_id = ? AND action != 'undo' ORDER BY rowid"
_STANDING = "SELECT max(decision_id) FROM decisions WHERE NOT undone AND action != 'undo' AND "
_LATEST_ON_LEARNING = _STANDING + "learning_id = ?"
_LATEST_BY_PERSON = _STANDING + "actor != ?"
_LATEST_ON_LEARNING_BY_PERSON = _STANDING + "learning_id = ? AND actor != ?"


def take_back(undo: Decision, learning_id: str | None, decision_id: int | None) -> tuple[str, list[str]]:
    """The given decision, or else the latest. Returns its action, and the learnings that it had touched."""
    ledger = undo.ledger
    rows = _standing_decision(ledger, learning_id, decision_id)
    undo.reason = undo.reason or f"takes back decision {rows[0]['decision_id']} ({rows[0]['action']})"
    ledger.execute(_MARK_UNDONE, (NOTHING, rows[0]["decision_id"]))
    restored = []
    for row in rows:
        earlier = Earlier(**json.loads(row["earlier"]))
        if earlier.lent:
            learnings.return_members(ledger, row["learning_id"], earlier.lent)
        if earlier.split_from and learnings.get(ledger, earlier.split_from):
            learnings.absorb(ledger, earlier.split_from, row["learning_id"])
        else:
            _restore(undo, row, earlier)
            restored.append(row["learning_id"])
    for key in restored:
        if learnings.get(ledger, key):
            learnings.refresh(ledger, learnings.follow_projects(ledger, key))
    return rows[0]["action"], [key for key in restored if learnings.get(ledger, key)]


def _standing_decision(ledger: Ledger, learning_id: str | None, decision_id: int | None) -> list[sqlite3.Row]:
    if decision_id is None:
        query = (_LATEST_ON_LEARNING, [learning_id]) if learning_id else (_LATEST_BY_PERSON, [HARVEST])
        (decision_id,) = ledger.execute(*query).fetchone()
    rows = ledger.execute(_DECISION, (decision_id,)).fetchall()
    touched = [row["learning_id"] for row in rows]
    if not rows or (learning_id and learning_id not in touched):
        raise HarvestError(f"There is no decision to undo{f' on {learning_id}' if learning_id else ''}.")
    if rows[0]["undone"]:
        raise HarvestError("That decision is undone already.")
    for other in touched:
        if (ledger.execute(_LATEST_ON_LEARNING_BY_PERSON, (other, HARVEST)).fetchone()[0] or 0) > decision_id:
            raise HarvestError(f"A later decision on {other} rests on this one. First run: harvest undo {other}")
    return rows


def _restore(undo: Decision, row: sqlite3.Row, earlier: Earlier) -> None:
    learning = learnings.get(undo.ledger, row["learning_id"])
    values = {"decided": learning["decided"]} | earlier.values
    # Each of these keeps the next run from deciding the same again.
    promoted = row["action"] in ("promote", "keep_both") and values.get("status", "promoted") != "promoted"
    if row["action"] == "withdraw" or promoted:
        values |= {"status_by": undo.actor, "decided": 1}
    if row["action"] == "withdraw":
        values["approved_from"] = learning["text_from"]
    if row["action"] == "expire":
        values["first_shown_at"] = None
    if row["action"] == "revive":
        values["sessions_at_expiry"] = learning["sessions"]
    reverse = Earlier(added=_still_possible(undo.ledger, earlier.removed), removed=earlier.added)
    undo.change(row["learning_id"], "undo", reverse, **values)


def _still_possible(ledger: Ledger, wanted: list[Relation]) -> list[Relation]:
    return [(src, how, dst) for src, how, dst in wanted if learnings.get(ledger, src) and learnings.get(ledger, dst)]
