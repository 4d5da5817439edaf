"""Applies changed rules of redaction to sightings, edits and the reasons for decisions."""

import json

from harvest_assets.curate import learnings
from harvest_assets.curate.journal import HARVEST
from harvest_assets.curate.members import Member, match_key
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.lifecycle import Redact

_REWORD = "UPDATE members SET text = ?, quote = ?, match_key = ? WHERE candidate_id = ?"
_EDITED = "UPDATE learnings SET edited_text = redact(edited_text) WHERE edited_text IS NOT NULL RETURNING learning_id"
_EARLIER_EDITS = "SELECT rowid, earlier FROM decisions WHERE NOT undone"


def redact_lessons(ledger: Ledger, redact: Redact) -> None:
    learnings.refresh(ledger, _redact_members(ledger, redact) | _redact_decisions(ledger, redact))


def _redact_members(ledger: Ledger, redact: Redact) -> set[str]:
    touched = set()
    for member in [Member(**row) for row in ledger.execute("SELECT * FROM members")]:
        text, quote = redact(member.text), redact(member.quote)
        if (text, quote) != (member.text, member.quote):
            ledger.execute(
                _REWORD, (text, quote, member.match_key if member.loose else match_key(text), member.candidate_id)
            )
            touched.add(member.learning_id)
    return touched


def _redact_decisions(ledger: Ledger, redact: Redact) -> set[str]:
    ledger.execute("UPDATE decisions SET reason = redact(reason) WHERE actor != ? AND reason IS NOT NULL", (HARVEST,))
    for rowid, stored in ledger.execute(_EARLIER_EDITS).fetchall():
        earlier = json.loads(stored)
        if text := earlier.get("values", {}).get("edited_text"):
            earlier["values"]["edited_text"] = redact(text)
            ledger.execute("UPDATE decisions SET earlier = ? WHERE rowid = ?", (json.dumps(earlier).encode(), rowid))
    return {learning_id for (learning_id,) in ledger.execute(_EDITED)}
