"""The ledger's learnings: founding one, joining members to it, merging two, and keeping its row up to date.

Callers hold a transaction.
"""

import json
import sqlite3
from collections.abc import Collection, Iterable
from dataclasses import asdict
from itertools import count

from harvest_assets.curate import relations
from harvest_assets.curate.ids import current_id
from harvest_assets.curate.members import ADDED, Member, members_of, save_member
from harvest_assets.curate.summary import summarize
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.projects import MADE_FOR, MadeFor

ID_LENGTH = 12
# The status of a row that the person joined into another. It is never shown, and keeps what undoing that needs.
MERGED = "merged"
_SAME_WORDS = """
SELECT learning_id, strand FROM members m JOIN learnings l USING (learning_id)
WHERE match_key = :match_key AND group_key IS NULL AND (
    l.project IS :project
    OR (l.project IS NULL AND status = 'promoted')
    OR (NOT :added AND l.project IS NULL AND status IN ('rejected', 'superseded') AND m.project IS :project)
)
ORDER BY status = 'superseded', l.project IS NULL, m.ts, learning_id LIMIT 1
"""
# Another extractor's reading of the same words. A second finding of one extractor there is a second lesson.
_SAME_PLACE = """
SELECT learning_id, strand FROM members m
WHERE turn_id = :turn_id AND NOT loose AND group_key IS NULL AND (instr(quote, :quote) OR instr(:quote, quote))
AND NOT EXISTS (
    SELECT 1 FROM members WHERE learning_id = m.learning_id AND turn_id = :turn_id AND extractor = :extractor
        AND NOT retired
) ORDER BY candidate_id LIMIT 1
"""
_SAME_RULE = "SELECT learning_id FROM members WHERE group_key = ? AND project IS ? ORDER BY ts, candidate_id LIMIT 1"
_TURNS = "SELECT session_id, turn_id, cited FROM members WHERE learning_id = ? AND NOT coalesce(reverses, 0)"
_IN_TURNS = """
SELECT learning_id, count(DISTINCT session_id) * 1.0 / max(sessions, 1) FROM members JOIN learnings USING (learning_id)
WHERE turn_id IN (SELECT value FROM json_each(?)) AND learning_id != ? GROUP BY learning_id
"""
_UNCHECK_SIDES = "UPDATE members SET reverses = NULL WHERE learning_id = ? AND origin = 'human'"
_TURN_IDS = "SELECT json_group_array(turn_id) FROM members WHERE learning_id = ?"
# The plus signs keep SQLite to the index of turns: a learning may have thousands of members.
_SIGHTED_TWICE = """
DELETE FROM members WHERE turn_id IN (SELECT value FROM json_each(:turns))
    AND +learning_id = :id AND loose AND candidate_id IS NOT :approved AND EXISTS (
    SELECT 1 FROM members other WHERE other.turn_id = members.turn_id AND +other.learning_id = :id
        AND other.anchor = members.anchor AND other.candidate_id < members.candidate_id
)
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
        if member.group_key:
            member.learning_id = _lesson_of_rule(ledger, member) or found(ledger, member)
        else:
            asked = asdict(member) | {"added": member.extractor == ADDED}
            home = ledger.execute(_SAME_PLACE, asked).fetchone() or ledger.execute(_SAME_WORDS, asked).fetchone()
            member.learning_id, member.strand = home or (found(ledger, member), None)
        save_member(ledger, member)
        touched.add(member.learning_id)
    return touched


def _lesson_of_rule(ledger: Ledger, member: Member) -> str | None:
    """The lesson that holds the rule's other sightings, or else the one that the model named."""
    if row := ledger.execute(_SAME_RULE, (member.group_key, member.project)).fetchone():
        return str(row[0])
    named = current_id(ledger, member.learning_id)
    return named if named and get(ledger, named)["project"] in (member.project, None) else None


def found(ledger: Ledger, founder: Member) -> str:
    """A learning's id comes from its first candidate, so one that is founded again gets its id back."""
    ids = (stable_id(founder.candidate_id, attempt, length=ID_LENGTH) for attempt in count())
    learning_id = next(key for key in ids if not (members_of(ledger, key) or _is_merged(ledger, key)))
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


def absorb_loosely(ledger: Ledger, survivor: str, absorbed: str) -> None:
    """The two share a subject, which is no proof that they say the same. The survivor is due a `refresh`."""
    ledger.execute("UPDATE members SET strand = coalesce(strand, :id) WHERE learning_id = :id", {"id": absorbed})
    ledger.execute(_UNCHECK_SIDES, (absorbed,))
    (turns,) = ledger.execute(_TURN_IDS, (absorbed,)).fetchone()
    absorb(ledger, survivor, absorbed)
    ledger.execute(_SIGHTED_TWICE, {"id": survivor, "turns": turns, "approved": get(ledger, survivor)["approved_from"]})
    update(ledger, survivor, compared=0)


def lend_members(ledger: Ledger, survivor: str, absorbed: str) -> list[str]:
    """Like `absorb_loosely`, but the absorbed row stays. Returns the ids that `return_members` takes."""
    ids = {"survivor": survivor, "absorbed": absorbed}
    moves = (
        "UPDATE members SET learning_id = :survivor, strand = coalesce(strand, :absorbed) "
        "WHERE learning_id = :absorbed RETURNING candidate_id",
        "UPDATE aliases SET learning_id = :survivor WHERE learning_id = :absorbed RETURNING alias_id",
    )
    moved = sorted(key for move in moves for (key,) in ledger.execute(move, ids).fetchall())
    ledger.execute("INSERT INTO aliases VALUES (:absorbed, :survivor)", ids)
    update(ledger, absorbed, text="", head=None, files="[]")
    return moved


def return_members(ledger: Ledger, absorbed: str, lent: list[str]) -> None:
    """Gives lent members back, with those that have joined their strand since."""
    ids = {"absorbed": absorbed, "lent": json.dumps(lent)}
    is_lent = "IN (SELECT value FROM json_each(:lent))"
    ledger.execute("DELETE FROM aliases WHERE alias_id = :absorbed", ids)
    ledger.execute(f"UPDATE aliases SET learning_id = :absorbed WHERE alias_id {is_lent}", ids)
    ledger.execute(
        "UPDATE members SET learning_id = :absorbed, strand = nullif(strand, :absorbed) "
        f"WHERE candidate_id {is_lent} OR strand = :absorbed",
        ids,
    )


def _is_merged(ledger: Ledger, learning_id: str) -> bool:
    return bool((row := get(ledger, learning_id)) and row["status"] == MERGED)


def may_be_absorbed(ledger: Ledger, learning_id: str, survivor: str) -> bool:
    """Whether it may be merged for its subject alone: nobody decided on it, it earned nothing, and it is not known to
    differ.
    """
    row, other = get(ledger, learning_id), get(ledger, survivor)
    if not row or learning_id == survivor or other["project"] not in (row["project"], None):
        return False
    differs = any(
        survivor in relations.related(ledger, learning_id, how) for how in (relations.CONFLICTS, relations.APART)
    )
    return row["status"] in ("pending", "expired") and not (row["decided"] or row["earned"] or differs)


def is_group(ledger: Ledger, learning_id: str) -> bool:
    query = "SELECT 1 FROM members WHERE learning_id = ? AND (loose OR group_key IS NOT NULL)"
    return bool(ledger.execute(query, (learning_id,)).fetchone())


def take_in_covered(ledger: Ledger, takers: Collection[str]) -> None:
    """A lesson that the person or a model wrote replaces each local one of which it quotes half the sessions."""
    best: dict[str, tuple[float, str]] = {}
    for key in sorted(takers):
        for other, share in _overlapping(ledger, key).items():
            if share >= 0.5 and other not in takers and may_be_absorbed(ledger, other, key):
                best[other] = max(best.get(other, (0, "")), (share, key))
    for other, (_, key) in sorted(best.items()):
        is_read = any(member.is_models_rule for member in members_of(ledger, other))
        if not is_read or get(ledger, key)["worded_by"] == "you":
            absorb_loosely(ledger, key, other)
    refresh(ledger, takers)


def _overlapping(ledger: Ledger, learning_id: str) -> dict[str, float]:
    """The other learnings that quote a turn of this one, each with the share of its sessions in which it does."""
    turns = {turn for _, anchor, cited in ledger.execute(_TURNS, (learning_id,)) for turn in (anchor, *cited.split())}
    return dict(map(tuple, ledger.execute(_IN_TURNS, (json.dumps(list(turns)), learning_id))))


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
    # A loose sighting is grouped anew in its new project.
    return {learning_id} | place(ledger, [member for member in leaving if not member.loose])


def refresh(ledger: Ledger, learning_ids: Iterable[str]) -> None:
    """Sums each up again from its members. One with none left is deleted."""
    for learning_id in sorted(learning_ids):
        if not (members := members_of(ledger, learning_id)):
            ledger.execute("DELETE FROM learnings WHERE learning_id = ? AND status != ?", (learning_id, MERGED))
            continue
        before = get(ledger, learning_id)
        kept = before["text_from"] if before["status"] == "promoted" else None
        summary = summarize(members, before["approved_from"], before["edited_text"], kept)
        update(ledger, learning_id, **vars(summary))
        if summary.text != before["text"]:
            ledger.execute(_UNCHECK_SIDES, (learning_id,))
            update(ledger, learning_id, searched=0, rules_checked=None)
        if summary.head != before["head"]:
            compare_again(ledger, learning_id)
        elif (before["confidence"], summary.confidence) in (("low", "medium"), ("low", "high"), ("medium", "high")):
            update(ledger, learning_id, compared=0)  # Until it rose, it met only its closest neighbours.


def compare_again(ledger: Ledger, learning_id: str) -> None:
    """Makes a learning due for comparison, for new words or a new scope.

    What the models found stands until they have looked again.
    """
    update(ledger, learning_id, compared=0, searched=0, rules_checked=None, known_in=None)


def move_to_projects(
    ledger: Ledger, transcripts: Iterable[tuple[str, str | None, str]], made: Iterable[MadeFor]
) -> set[str]:
    """Follows transcripts from one project to another, and what was made by hand. Returns the lessons concerned."""
    move = "UPDATE members SET project = ?3 WHERE transcript_id = ?1 AND project = ?2 RETURNING learning_id"
    moved = {key for transcript in transcripts for (key,) in ledger.execute(move, transcript).fetchall()}
    for row in made:
        if row.kind in ("members", "learnings"):
            move = f"UPDATE {row.kind} SET project = ? WHERE {MADE_FOR[row.kind].key} = ? RETURNING learning_id"
            moved |= {key for (key,) in ledger.execute(move, (row.project, row.key)).fetchall()}
    touched = set()
    for learning_id in sorted(moved):
        compare_again(ledger, learning_id)
        touched |= follow_projects(ledger, learning_id)
    refresh(ledger, touched)
    return moved
