"""Takes a decision back, on every learning that it touched."""

import json
import sqlite3

from harvest_assets.curate import learnings
from harvest_assets.curate.journal import HARVEST, NOTHING, Decision, Earlier, Relation
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.ledger import Ledger

_MARK_UNDONE = "UPDATE decisions SET undone = 1, earlier = ? WHERE decision_id = ?"
_STANDING = "SELECT max(decision_id) FROM decisions WHERE NOT undone AND action != 'undo' AND "
_LATEST_ON_LEARNING = _STANDING + "learning_id = ?"
_LATEST_BY_PERSON = _STANDING + "actor != ?"
_LATEST_ON_LEARNING_BY_PERSON = _STANDING + "learning_id = ? AND actor != ?"


def undo_latest(undo: Decision, learning_id: str | None) -> tuple[str, list[str]]:
    """Returns the action that was undone, and the learnings that it had touched."""
    ledger = undo.ledger
    rows = _latest_decision(ledger, learning_id)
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


def _latest_decision(ledger: Ledger, learning_id: str | None) -> list[sqlite3.Row]:
    query = (_LATEST_ON_LEARNING, [learning_id]) if learning_id else (_LATEST_BY_PERSON, [HARVEST])
    (latest,) = ledger.execute(*query).fetchone()
    rows = ledger.execute("SELECT * FROM decisions WHERE decision_id = ? ORDER BY rowid", (latest,)).fetchall()
    if not rows:
        raise HarvestError(f"There is no decision to undo{f' on {learning_id}' if learning_id else ''}.")
    for other in (row["learning_id"] for row in rows):
        if (ledger.execute(_LATEST_ON_LEARNING_BY_PERSON, (other, HARVEST)).fetchone()[0] or 0) > latest:
            raise HarvestError(f"A later decision on {other} rests on this one. First run: harvest undo {other}")
    return rows


def _restore(undo: Decision, row: sqlite3.Row, earlier: Earlier) -> None:
    learning = learnings.get(undo.ledger, row["learning_id"])
    values = {"decided": learning["decided"]} | earlier.values
    # Each of these keeps the next run from deciding the same again.
    if row["action"] == "withdraw" or (row["action"] == "promote" and values["status"] != "promoted"):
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
