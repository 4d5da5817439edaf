"""What the latest passes did, read from the ledger so that a dry run can be reported the same way."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from harvest_assets.store.ledger import Ledger

_PASSED = "SELECT * FROM research_targets WHERE started_at >= ? ORDER BY started_at"
_STORED = """
SELECT b.*, term FROM briefs b JOIN research_targets USING (target_id)
WHERE target_id = ? AND b.created_at >= ? ORDER BY b.rowid
"""
_STATEMENTS = "SELECT text, change, citation, turn_id FROM brief_statements WHERE brief_id = ? ORDER BY position"


@dataclass(frozen=True)
class PassReport:
    target_id: str
    term: str
    status: str
    problem: str | None
    interval_days: float | None
    counts: dict[str, int]
    briefs: list[dict[str, Any]]


def passes_since(ledger: Ledger, started: str) -> list[PassReport]:
    return [
        PassReport(
            row["target_id"],
            row["term"],
            row["status"],
            row["problem"],
            row["interval_days"],
            json.loads(row["tally"] or "{}"),
            [_unpacked(ledger, dict(brief)) for brief in ledger.execute(_STORED, (row["target_id"], started))],
        )
        for row in ledger.execute(_PASSED, (started,))
    ]


def _unpacked(ledger: Ledger, brief: dict[str, Any]) -> dict[str, Any]:
    return brief | {
        **{name: json.loads(brief[name]) for name in ("new_events", "potential_consequences", "entities")},
        "source_date": brief["source_date"] and datetime.fromisoformat(brief["source_date"]),
        "statements": [dict(row) for row in ledger.execute(_STATEMENTS, (brief["brief_id"],))],
    }
