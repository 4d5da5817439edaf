"""When the redaction rules change, the lake is rebuilt. This covers the words that only the ledger holds."""

import json
from collections.abc import Callable

from harvest_assets.curate import learnings
from harvest_assets.curate.journal import HARVEST
from harvest_assets.curate.members import Member, match_key
from harvest_assets.curate.sweeping import sweep_vectors_and_verdicts
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, get_state, set_state
from harvest_assets.store.settings.reading import RedactionSettings

_KEY = "lessons_redacted_with"
_HELD_ONLY_HERE = "SELECT * FROM members WHERE transcript_id IS NULL OR retired OR loose"
_REWORD = "UPDATE members SET text = ?, quote = ?, match_key = ? WHERE candidate_id = ?"
_EDITED = "UPDATE learnings SET edited_text = redact(edited_text) WHERE edited_text IS NOT NULL RETURNING learning_id"
_EARLIER_EDITS = "SELECT rowid, earlier FROM decisions WHERE NOT undone"


def redact_again(home: Home, ledger: Ledger) -> None:
    """Inside the caller's transaction. It does nothing while the rules and the user's patterns stay the same."""
    redaction = RedactionSettings.load(home)
    if get_state(ledger, _KEY) != redaction.mark:
        redact = redaction.redactor().redact
        learnings.refresh(ledger, _redact_members(ledger, redact) | _redact_decisions(ledger, redact))
        sweep_vectors_and_verdicts(ledger)
        # The index keeps a lesson's earlier words until it is built again.
        ledger.execute("INSERT INTO recall_words (recall_words) VALUES ('rebuild')")
        set_state(ledger, _KEY, redaction.mark)


def _redact_members(ledger: Ledger, redact: Callable[[str], str]) -> set[str]:
    touched = set()
    for member in [Member(**row) for row in ledger.execute(_HELD_ONLY_HERE)]:
        text, quote = redact(member.text), redact(member.quote)
        if (text, quote) != (member.text, member.quote):
            ledger.execute(
                _REWORD, (text, quote, member.match_key if member.loose else match_key(text), member.candidate_id)
            )
            touched.add(member.learning_id)
    return touched


def _redact_decisions(ledger: Ledger, redact: Callable[[str], str]) -> set[str]:
    ledger.create_function("redact", 1, redact)
    ledger.execute("UPDATE decisions SET reason = redact(reason) WHERE actor != ? AND reason IS NOT NULL", (HARVEST,))
    for rowid, stored in ledger.execute(_EARLIER_EDITS).fetchall():
        earlier = json.loads(stored)
        if text := earlier.get("values", {}).get("edited_text"):
            earlier["values"]["edited_text"] = redact(text)
            ledger.execute("UPDATE decisions SET earlier = ? WHERE rowid = ?", (json.dumps(earlier).encode(), rowid))
    return {learning_id for (learning_id,) in ledger.execute(_EDITED)}
