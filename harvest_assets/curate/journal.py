"""Records each decision on a learning, with who, when and why, and takes decisions back."""

import json
import sqlite3
from dataclasses import dataclass, field

from harvest_assets.curate import learnings, relations
from harvest_assets.store.clock import stamp
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.ledger import Ledger

HARVEST = "harvest"  # The actor of what no person decided.
NOTHING = b"{}"  # What a decision that cannot be undone restores. No words linger in it.
Relation = tuple[str, str, str]


@dataclass
class Earlier:
    """What undoing a decision restores on one learning."""

    values: dict[str, object] = field(default_factory=dict)
    added: list[Relation] = field(default_factory=list)
    removed: list[Relation] = field(default_factory=list)
    split_from: str | None = None
    lent: list[str] = field(default_factory=list)  # The candidates and aliases that a merge gave to another.


class Decision:
    """Made inside the caller's transaction. It may touch several learnings, each once."""

    def __init__(self, ledger: Ledger, actor: str, reason: str | None = None) -> None:
        self.ledger, self.actor, self.reason = ledger, actor, reason
        self.id: int = ledger.execute("SELECT coalesce(max(decision_id), 0) + 1 FROM decisions").fetchone()[0]

    def change(self, learning_id: str, action: str, earlier: Earlier | None = None, **values: object) -> None:
        """Sets these columns, and adds and removes the relations that `earlier` lists."""
        earlier, before = earlier or Earlier(), learnings.get(self.ledger, learning_id)
        if "status" in values:
            since = before["promoted_at"] or stamp() if values["status"] == "promoted" else None
            values = {"status_by": self.actor, "promoted_at": since} | values
        if self.actor != HARVEST:
            values = {"decided": 1} | values
        earlier.values = {column: before[column] for column in values}
        learnings.update(self.ledger, learning_id, **values)
        for relation in earlier.removed:
            relations.unrelate(self.ledger, *relation)
        for relation in earlier.added:
            relations.relate(self.ledger, *relation)
        restores = json.dumps(vars(earlier)).encode() if action != "undo" else NOTHING
        self.ledger.execute(
            "INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?, 0)",
            (self.id, learning_id, action, self.actor, self.reason, stamp(), restores),
        )
        if values.get("project", before["project"]) != before["project"]:
            learnings.compare_again(self.ledger, learning_id)
        elif values.get("status") == "promoted" and before["confidence"] != "high":
            learnings.update(self.ledger, learning_id, compared=0)  # It met only its closest neighbours.
        learnings.refresh(self.ledger, [learning_id])


# Takes a decision back, on every learning that it touched.

_MARK_UNDONE = "UPDATE decisions SET undone = 1, earlier = ? WHERE decision_id = ?"
_DECISION = "SELECT * FROM decisions WHERE decision_id = ? AND action != 'undo' ORDER BY rowid"
_NOT_UNDONE = "SELECT max(decision_id) FROM decisions WHERE NOT undone AND action != 'undo' AND "
_LATEST_ON_LEARNING = _NOT_UNDONE + "learning_id = ?"
_LATEST_BY_PERSON = _NOT_UNDONE + "actor != ?"
_LATEST_ON_LEARNING_BY_PERSON = _NOT_UNDONE + "learning_id = ? AND actor != ?"


def take_back(undo: Decision, learning_id: str | None, decision_id: int | None) -> tuple[str, list[str]]:
    """The given decision, or else the latest. Returns its action, and the learnings that it had touched."""
    ledger = undo.ledger
    rows = _decision_to_undo(ledger, learning_id, decision_id)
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


def _decision_to_undo(ledger: Ledger, learning_id: str | None, decision_id: int | None) -> list[sqlite3.Row]:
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
