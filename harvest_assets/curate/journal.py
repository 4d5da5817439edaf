"""Every change of a learning's standing goes through a `Decision`, which records who, when, why and how to undo it."""

import json
from dataclasses import dataclass, field

from harvest_assets.curate import learnings, relations
from harvest_assets.store.clock import stamp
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
