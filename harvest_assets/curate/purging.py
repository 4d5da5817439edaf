"""Takes text out of the ledger's learnings: what came from removed sessions, and what new redaction rules match."""

import json
import re
from collections.abc import Collection

from harvest_assets.curate import learnings
from harvest_assets.curate.journal import HARVEST, NOTHING, Decision
from harvest_assets.curate.members import FAILED, Member, match_key, members_of
from harvest_assets.curate.promotion import withdraw_unearned
from harvest_assets.store.file_paths import is_within
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.lifecycle import Redact

# Vectors and verdicts are kept by the hash of their text, and go when no lesson has that text any more.

_TEXTS = "SELECT text FROM members UNION SELECT text FROM learnings"
_IN_USE = "(SELECT value FROM json_each(:ids))"


def sweep_vectors_and_verdicts(ledger: Ledger) -> None:
    in_use = {"ids": json.dumps([stable_id(text) for (text,) in ledger.execute(_TEXTS)])}
    ledger.execute(f"DELETE FROM vectors WHERE text_id NOT IN {_IN_USE}", in_use)
    ledger.execute(f"DELETE FROM verdicts WHERE first_id NOT IN {_IN_USE} OR second_id NOT IN {_IN_USE}", in_use)


_MEMBERS = "SELECT * FROM members WHERE candidate_id IN (SELECT value FROM json_each(?))"
_PLACED = "SELECT candidate_id, m.project, l.project FROM members m JOIN learnings l USING (learning_id)"
_OF_TRANSCRIPTS = "SELECT candidate_id FROM members WHERE transcript_id IN (SELECT value FROM json_each(?))"
_DROP_EDITS = "UPDATE decisions SET undone = 1, earlier = ?, reason = NULL WHERE learning_id = ? AND action = 'edit'"
_DROP_EARLIER_WORDS = """
UPDATE decisions SET earlier = CAST(json_replace(CAST(earlier AS TEXT), '$.values.edited_text', NULL) AS BLOB)
WHERE learning_id = ?
"""
_OF_FAILURE = "SELECT * FROM members WHERE group_key = ?"
_UNWORD_FAILURE = "UPDATE members SET text = '`' || replace(quote, '`', '') || '`' WHERE group_key = ?"
_DROP_MERGED = """
DELETE FROM learnings WHERE status = ? AND NOT EXISTS (
    SELECT 1 FROM decisions d, json_each(CAST(earlier AS TEXT), '$.lent') lent JOIN members ON candidate_id = lent.value
    WHERE d.learning_id = learnings.learning_id AND NOT undone
)
"""


def purge_sessions(ledger: Ledger, transcript_ids: Collection[str], project: str | None) -> None:
    """Removes what came from these transcripts.

    With `project`, its learnings and the lessons added to it go as well.
    """
    leaving = [key for (key,) in ledger.execute(_OF_TRANSCRIPTS, (json.dumps(list(transcript_ids)),))]
    if project:
        placed = ledger.execute(_PLACED)
        leaving += [key for key, *folders in placed if any(folder and is_within(folder, project) for folder in folders)]
    purge_members(ledger, leaving)


def purge_members(ledger: Ledger, candidate_ids: Collection[str]) -> None:
    """Removes these members, with every learning, wording, vector and verdict that rests on them alone."""
    leaving = [Member(**row) for row in ledger.execute(_MEMBERS, (json.dumps(list(candidate_ids)),))]
    ledger.executemany("DELETE FROM members WHERE candidate_id = ?", [(member.candidate_id,) for member in leaving])
    # The text of a failure draws on the commands of all its sessions. The next run words it from those that stay.
    failures = {member.group_key for member in leaving if member.extractor == FAILED}
    for key in failures:
        leaving += [Member(**row) for row in ledger.execute(_OF_FAILURE, (key,))]
        ledger.execute(_UNWORD_FAILURE, (key,))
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
    """The words that the person approved or edited came from `removed`. What only it had said goes with it."""
    members, learning = members_of(ledger, learning_id), learnings.get(ledger, learning_id)
    same = [member for member in members if member.match_key == removed.match_key and member.text == removed.text]
    if same := same or [member for member in members if member.match_key == removed.match_key and not member.loose]:
        learnings.update(ledger, learning_id, approved_from=same[0].candidate_id)
        return
    only_there = _words(removed.text, removed.quote) - _words(*(words for m in members for words in (m.text, m.quote)))
    edited = learning["edited_text"] if members and not only_there & _words(learning["edited_text"] or "") else None
    # Only another strict saying of the same rule may instruct agents in its place, unread.
    heirs = [one for one in members if one.trusted and one.strand == removed.strand and not removed.loose]
    heir = max(members if edited else heirs, key=lambda member: member.score, default=None)
    stays = heir and (edited or learning["status"] == "promoted")
    learnings.update(
        ledger, learning_id, approved_from=heir.candidate_id if heir and stays else None, edited_text=edited
    )
    ledger.execute(_DROP_EARLIER_WORDS, (learning_id,))
    ledger.execute(_DROP_EDITS, (NOTHING, learning_id))
    if learning["status"] == "promoted" and members and not heir:
        decision = Decision(ledger, HARVEST, "the words that were approved are forgotten")
        decision.change(learning_id, "withdraw", status="pending")
    learnings.refresh(ledger, [learning_id])


def _words(*texts: str) -> set[str]:
    return {word for text in texts for word in re.findall(r"\w{4,}|\w*\d\w*|[^\W\x00-\u024f]", text.casefold())}


# Applies changed rules of redaction to sightings, edits and the reasons for decisions.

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
