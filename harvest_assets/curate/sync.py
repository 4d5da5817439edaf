"""Brings the ledger's members in line with the lake's candidates. It loads no model."""

import json
from collections.abc import Collection
from dataclasses import dataclass, replace

from harvest_assets.curate import learnings
from harvest_assets.curate.members import RECURRING, Member, match_key, save_member
from harvest_assets.curate.scope import UNRESOLVED
from harvest_assets.extract.protocol import LOOKUP_KINDS
from harvest_assets.store.ids import stable_id
from harvest_assets.store.lake_views import Database, stream_rows
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.lineage import Row, fetch

# A long prompt that comes word for word in three sessions is a template. Only its first use counts.
TEMPLATE_COPIES = """
CREATE TEMP TABLE IF NOT EXISTS template_copies AS
SELECT turn_id FROM lake.turns WHERE speaker = 'human' AND chars >= 400
QUALIFY count(DISTINCT session_id) OVER (PARTITION BY text) >= 3
    AND row_number() OVER (PARTITION BY text ORDER BY ts, turn_id) > 1
"""
_LESSONS = """
CREATE TEMP TABLE lessons AS
WITH quotes AS (SELECT candidate_id, turn_id, min(quote) AS quote FROM lake.evidence GROUP BY ALL),
citations AS (SELECT candidate_id, string_agg(turn_id, ' ' ORDER BY turn_id) AS cited FROM quotes GROUP BY ALL),
placed AS (
    SELECT candidate_id, c.transcript_id, session_id, turn_id, kind, text, category, origin, confidence, score,
        standalone, context, files, features, extractor, extractor_version, coalesce(quote, text) AS quote,
        strftime(coalesce(ts, started_at), '%Y-%m-%dT%H:%M:%S.%f+00:00') AS ts,
        coalesce(project, $unresolved || session_id) AS project,
        group_key, coalesce(joins, '') AS learning_id, coalesce(cited, '') AS cited,
        NOT (coalesce(headless, false) OR imported) AS attended
    FROM lake.candidates c JOIN lake.sessions USING (session_id) LEFT JOIN quotes USING (candidate_id, turn_id)
        LEFT JOIN citations USING (candidate_id)
    WHERE NOT list_contains($lookup_kinds, kind) AND turn_id NOT IN (FROM template_copies)
)
SELECT *, left(md5(placed::VARCHAR), 16) AS fingerprint FROM placed
"""
_CHANGED = "FROM lessons WHERE candidate_id IN (SELECT unnest(string_split($ids, ' '))) ORDER BY ts, candidate_id"
_HELD = """
SELECT candidate_id, transcript_id, fingerprint FROM members WHERE transcript_id NOT NULL AND NOT retired AND NOT loose
"""
_MOVE_LOOSE = """
UPDATE members SET project = coalesce(t.project, :unresolved || t.session_id) FROM transcripts t
WHERE t.transcript_id = members.transcript_id AND loose AND NOT retired AND NOT t.subagent
    AND members.project IS NOT coalesce(t.project, :unresolved || t.session_id)
RETURNING learning_id
"""
_NOT_CITED = """
DELETE FROM members WHERE learning_id = :id AND extractor = :recurring AND candidate_id IS NOT :approved
    AND ts <= (SELECT max(ts) FROM members WHERE learning_id = :id AND group_key NOT NULL AND NOT loose)
    AND NOT EXISTS (SELECT 1 FROM members m WHERE m.learning_id = :id AND m.group_key NOT NULL AND NOT m.loose
        AND instr(m.cited, members.turn_id))
"""


@dataclass(frozen=True)
class Changes:
    arrived: list[Member]  # New, or different from what the ledger holds.
    gone: list[str]


def find_changes(db: Database, ledger: Ledger, mined: Collection[str]) -> Changes:
    """What differs between the ledger's members and the lake.

    Only a transcript that is `mined` can have lost a candidate: the others' files may be under repair.
    """
    db.execute(TEMPLATE_COPIES)
    db.execute(_LESSONS, {"unresolved": UNRESOLVED, "lookup_kinds": list(LOOKUP_KINDS)})
    kept = {key for (key,) in ledger.execute("SELECT transcript_id FROM transcripts")}
    found = {
        key: fingerprint
        for key, transcript_id, fingerprint in stream_rows(
            db, "SELECT candidate_id, transcript_id, fingerprint FROM lessons"
        )
        if transcript_id in kept
    }
    held = ledger.execute(_HELD).fetchall()
    changed = found.keys() - {key for key, _, fingerprint in held if found.get(key) == fingerprint}
    return Changes(
        [_member(row) for row in fetch(db, _CHANGED, {"ids": " ".join(changed)})],
        [key for key, transcript_id, _ in held if key not in found and transcript_id in mined],
    )


def apply_changes(ledger: Ledger, changes: Changes) -> None:
    """Writes the changes to the ledger, inside the caller's transaction."""
    touched = {retire(ledger, old) for key in changes.gone if (old := _held(ledger, key))}
    homeless, moved = list[Member](), {key for (key,) in ledger.execute(_MOVE_LOOSE, {"unresolved": UNRESOLVED})}
    for member in changes.arrived:
        old = _held(ledger, member.candidate_id)
        if old and _is_same_finding(old, member):
            save_member(ledger, replace(member, learning_id=old.learning_id, strand=old.strand))
            (moved if member.project != old.project else touched).add(old.learning_id)
        else:
            touched |= {retire(ledger, old)} if old else set()
            homeless.append(member)
    for learning_id in sorted(moved):
        touched |= learnings.follow_projects(ledger, learning_id)
    learnings.refresh(ledger, touched | learnings.place(ledger, homeless))
    _replace_local_groups(ledger, {member.learning_id for member in homeless if member.is_models_rule})


def _replace_local_groups(ledger: Ledger, read: Collection[str]) -> None:
    """`read` are the lessons that a model's rules have just joined."""
    learnings.take_in_covered(ledger, read)
    for key in read:
        # The model read these prompts too, and did not count them.
        approved = learnings.get(ledger, key)["approved_from"]
        ledger.execute(_NOT_CITED, {"id": key, "recurring": RECURRING, "approved": approved})
    learnings.refresh(ledger, read)


def _member(row: Row) -> Member:
    context = row.pop("context")
    # "Don't do that" means something else after each thing that the agent did.
    key = match_key(row["text"], "" if row["standalone"] else context or row["candidate_id"])
    as_json: Row = {"files": json.dumps(row["files"] or []), "features": json.dumps(row["features"] or []).encode()}
    return Member(**row | as_json, match_key=key)


def _held(ledger: Ledger, candidate_id: str) -> Member | None:
    row = ledger.execute("SELECT * FROM members WHERE candidate_id = ?", (candidate_id,)).fetchone()
    return Member(**row) if row else None


def _is_same_finding(old: Member, new: Member) -> bool:
    """Whether two members are one finding.

    When it is redaction that changed the words, the earlier ones must not be kept.
    """
    redacted = "[REDACTED" in old.text + new.text and old.extractor_version == new.extractor_version
    return old.group_key == new.group_key and (old.match_key == new.match_key or redacted)


def retire(ledger: Ledger, member: Member) -> str:
    """Drops a member, but keeps its words and its turn where a decision rests on them."""
    ledger.execute("DELETE FROM members WHERE candidate_id = ?", (member.candidate_id,))
    learning = learnings.get(ledger, member.learning_id)
    if learning["decided"] and (not member.loose or member.candidate_id == learning["text_from"]):
        kept = replace(member, candidate_id=stable_id(member.candidate_id, member.match_key), retired=True)
        save_member(ledger, kept)
        if learning["approved_from"] == member.candidate_id:
            learnings.update(ledger, member.learning_id, approved_from=kept.candidate_id)
    return member.learning_id
