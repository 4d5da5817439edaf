"""The ledger's learnings: founding one, joining members to it, merging two, and keeping its row up to date.

Callers hold a transaction.
"""

import sqlite3
from collections.abc import Iterable
from dataclasses import asdict
from itertools import count

from harvest_assets.curate import relations
from harvest_assets.curate.members import ADDED, Member, members_of, save_member
from harvest_assets.curate.summary import summarize
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger

ID_LENGTH = 12
_SAME_WORDS = """
SELECT learning_id FROM members m JOIN learnings l USING (learning_id)
WHERE match_key = :match_key AND (
    l.project IS :project
    OR (l.project IS NULL AND status = 'promoted')
    OR (NOT :added AND l.project IS NULL AND status IN ('rejected', 'superseded') AND m.project IS :project)
)
ORDER BY status = 'superseded', l.project IS NULL, m.ts, learning_id LIMIT 1
"""
# Another extractor's reading of the same words. A second finding of one extractor there is a second lesson.
_SAME_PLACE = """
SELECT learning_id FROM members m
WHERE turn_id = :turn_id AND (instr(quote, :quote) OR instr(:quote, quote)) AND NOT EXISTS (
    SELECT 1 FROM members WHERE learning_id = m.learning_id AND turn_id = :turn_id AND extractor = :extractor
        AND NOT retired
) ORDER BY candidate_id LIMIT 1
"""


def get(ledger: Ledger, learning_id: str) -> sqlite3.Row:
    row: sqlite3.Row = ledger.execute("SELECT * FROM learnings WHERE learning_id = ?", (learning_id,)).fetchone()
    return row


def update(ledger: Ledger, learning_id: str, **values: object) -> None:
    assignments = ", ".join(f"{column} = ?" for column in values)
    ledger.execute(f"UPDATE learnings SET {assignments} WHERE learning_id = ?", (*values.values(), learning_id))


def place(ledger: Ledger, members: Iterable[Member]) -> set[str]:
    """Joins each to the learning that has its words or its place, or founds one. Returns the learnings touched."""
    touched = set()
    for member in sorted(members, key=lambda member: (member.ts, member.candidate_id)):
        asked = asdict(member) | {"added": member.extractor == ADDED}
        home = ledger.execute(_SAME_PLACE, asked).fetchone() or ledger.execute(_SAME_WORDS, asked).fetchone()
        member.learning_id = home[0] if home else found(ledger, member)
        save_member(ledger, member)
        touched.add(member.learning_id)
    return touched


def found(ledger: Ledger, founder: Member) -> str:
    """A learning's id comes from its first candidate, so one that is founded again gets its id back."""
    ids = (stable_id(founder.candidate_id, attempt, length=ID_LENGTH) for attempt in count())
    learning_id = next(key for key in ids if not members_of(ledger, key))
    ledger.execute("DELETE FROM aliases WHERE alias_id = ?", (learning_id,))
    ledger.execute(
        "INSERT INTO learnings (learning_id, project) VALUES (?, ?) "
        "ON CONFLICT DO UPDATE SET project = excluded.project, compared = 0",
        (learning_id, founder.project),
    )
    return learning_id


def absorb(ledger: Ledger, survivor: str, absorbed: str) -> None:
    """The absorbed id lives on as an alias. The survivor is due a `refresh`."""
    ids = {"survivor": survivor, "absorbed": absorbed}
    for table in ("members", "aliases"):
        ledger.execute(f"UPDATE {table} SET learning_id = :survivor WHERE learning_id = :absorbed", ids)
    for other in relations.related(ledger, absorbed, relations.APART):
        relations.relate(ledger, survivor, relations.APART, other)
    ledger.execute("DELETE FROM learnings WHERE learning_id = :absorbed", ids)
    ledger.execute("INSERT INTO aliases VALUES (:absorbed, :survivor)", ids)


def gather_twins(ledger: Ledger, learning_id: str) -> None:
    """A lesson that holds everywhere takes in its likes that still wait in single projects."""
    for twin in relations.related(ledger, learning_id, relations.TWIN, "pending"):
        if not get(ledger, twin)["decided"]:
            absorb(ledger, learning_id, twin)
    refresh(ledger, [learning_id])


def follow_projects(ledger: Ledger, learning_id: str) -> set[str]:
    """A learning moves when all its members' projects have changed; otherwise those that moved leave it."""
    learning, members = get(ledger, learning_id), members_of(ledger, learning_id)
    project = learning["project"]
    if project is None or learning["placed"] or not members:
        return {learning_id}
    if all(member.project != project for member in members):
        project = members[0].project
        update(ledger, learning_id, project=project)
        compare_again(ledger, learning_id)
    leaving = [member for member in members if member.project != project]
    ledger.executemany("DELETE FROM members WHERE candidate_id = ?", [(member.candidate_id,) for member in leaving])
    return {learning_id} | place(ledger, leaving)


def refresh(ledger: Ledger, learning_ids: Iterable[str]) -> None:
    """Sums each up again from its members. One with none left is deleted."""
    for learning_id in sorted(learning_ids):
        if not (members := members_of(ledger, learning_id)):
            ledger.execute("DELETE FROM learnings WHERE learning_id = ?", (learning_id,))
            continue
        before = get(ledger, learning_id)
        summary = summarize(members, before["approved_from"], before["edited_text"])
        update(ledger, learning_id, **vars(summary))
        if summary.head != before["head"]:
            compare_again(ledger, learning_id)
        elif (before["confidence"], summary.confidence) in (("low", "medium"), ("low", "high"), ("medium", "high")):
            update(ledger, learning_id, compared=0)  # Until it rose, it met only its closest neighbours.


def compare_again(ledger: Ledger, learning_id: str) -> None:
    """For new words or a new scope. What the models found stands until they have looked again."""
    update(ledger, learning_id, compared=0, rules_checked=None, known_in=None)
