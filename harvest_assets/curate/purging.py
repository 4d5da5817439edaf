"""Takes what came from removed sessions out of the ledger, inside the caller's transaction."""

import json
from collections.abc import Collection

from harvest_assets.curate import learnings
from harvest_assets.curate.journal import HARVEST, NOTHING, Decision
from harvest_assets.curate.members import Member, members_of
from harvest_assets.curate.promotion import withdraw_unearned
from harvest_assets.curate.sweeping import sweep_vectors_and_verdicts
from harvest_assets.store.file_paths import is_within
from harvest_assets.store.ledger import Ledger

_MEMBERS = "SELECT * FROM members WHERE candidate_id IN (SELECT value FROM json_each(?))"
_PLACED = "SELECT candidate_id, m.project, l.project FROM members m JOIN learnings l USING (learning_id)"
_OF_TRANSCRIPTS = "SELECT candidate_id FROM members WHERE transcript_id IN (SELECT value FROM json_each(?))"
_DROP_EDITS = "UPDATE decisions SET undone = 1, earlier = ?, reason = NULL WHERE learning_id = ? AND action = 'edit'"
_DROP_MERGED = """
DELETE FROM learnings WHERE status = ? AND NOT EXISTS (
    SELECT 1 FROM decisions d, json_each(CAST(earlier AS TEXT), '$.lent') lent JOIN members ON candidate_id = lent.value
    WHERE d.learning_id = learnings.learning_id AND NOT undone
)
"""


def purge_sessions(ledger: Ledger, transcript_ids: Collection[str], project: str | None) -> None:
    """With `project`, its learnings and the lessons added to it go as well."""
    leaving = [key for (key,) in ledger.execute(_OF_TRANSCRIPTS, (json.dumps(list(transcript_ids)),))]
    if project:
        placed = ledger.execute(_PLACED)
        leaving += [key for key, *folders in placed if any(folder and is_within(folder, project) for folder in folders)]
    purge_members(ledger, leaving)


def purge_members(ledger: Ledger, candidate_ids: Collection[str]) -> None:
    """With every learning, wording, vector and verdict that rests on them alone."""
    leaving = [Member(**row) for row in ledger.execute(_MEMBERS, (json.dumps(list(candidate_ids)),))]
    ledger.executemany("DELETE FROM members WHERE candidate_id = ?", [(member.candidate_id,) for member in leaving])
    approved = ledger.execute("SELECT approved_from, learning_id FROM learnings WHERE approved_from IS NOT NULL")
    by_id = {member.candidate_id: member for member in leaving}
    for candidate_id, learning_id in approved.fetchall():
        if candidate_id in by_id:
            _replace_wording(ledger, learning_id, by_id[candidate_id])
    learnings.refresh(ledger, {member.learning_id for member in leaving})
    ledger.execute(_DROP_MERGED, (learnings.MERGED,))
    withdraw_unearned(ledger)
    sweep_vectors_and_verdicts(ledger)


def _replace_wording(ledger: Ledger, learning_id: str, removed: Member) -> None:
    """The words that the person approved or edited came from `removed`, and stay only if another member has them."""
    members = members_of(ledger, learning_id)
    if same := next((member for member in members if member.match_key == removed.match_key), None):
        learnings.update(ledger, learning_id, approved_from=same.candidate_id)
        return
    learnings.update(ledger, learning_id, approved_from=None, edited_text=None)
    ledger.execute(_DROP_EDITS, (NOTHING, learning_id))
    promoted = learnings.get(ledger, learning_id)["status"] == "promoted"
    if promoted and members and not any(member.trusted for member in members):
        decision = Decision(ledger, HARVEST, "the words that were approved are forgotten")
        decision.change(learning_id, "withdraw", status="pending")
    learnings.refresh(ledger, [learning_id])
