"""The chain from a lesson down to the lines that said it."""

from dataclasses import dataclass

from harvest_assets.curate.ids import id_prefix, only_match
from harvest_assets.store.lake_views import Database
from harvest_assets.store.lineage import Row, fetch

# A question, todo or hypothesis has no learning, and stands for itself.
_MATCHES = """
SELECT learning_id FROM learnings WHERE starts_with(learning_id, $start)
UNION SELECT learning_id FROM aliases WHERE starts_with(alias_id, $start)
UNION SELECT coalesce(learning_id, candidate_id) FROM candidates WHERE starts_with(candidate_id, $start)
"""
_CANDIDATES = """
SELECT c.* EXCLUDE (features), agent, project, headless, imported
FROM candidates c LEFT JOIN sessions USING (session_id)
WHERE list_contains($ids, learning_id) OR list_contains($ids, candidate_id) ORDER BY ts, candidate_id
"""
_QUOTES = """
SELECT candidate_id, turn_id, quote, speaker, source_path, line, ts
FROM (FROM evidence WHERE list_contains($candidates, candidate_id)) JOIN turns USING (turn_id, transcript_id)
ORDER BY seq, quote
"""
_RELATED = """
SELECT relation, src_id = $id AS outgoing, learning_id, status, project, text
FROM edges JOIN learnings ON learning_id = if(src_id = $id, dst_id, src_id)
WHERE src_type = 'learning' AND dst_type = 'learning' AND $id IN (src_id, dst_id) ORDER BY relation, learning_id
"""


@dataclass(frozen=True)
class Trace:
    learning: Row | None  # None for a question, todo or hypothesis.
    aliases: list[str]
    candidates: list[Row]  # Oldest first, each with its `quotes`, and each of those with `source_path` and `line`.
    related: list[Row]
    decisions: list[Row]


def why(db: Database, lesson: str) -> Trace:
    """`lesson` is the id of a learning, an alias or a candidate, or the start of one."""
    chosen = {"id": published_id(db, lesson)}
    return Trace(
        next(iter(fetch(db, "FROM learnings WHERE learning_id = $id", chosen)), None),
        [row["alias_id"] for row in fetch(db, "FROM aliases WHERE learning_id = $id ORDER BY alias_id", chosen)],
        quoted_candidates(db, [chosen["id"]]),
        fetch(db, _RELATED, chosen),
        fetch(db, "FROM decisions WHERE learning_id = $id ORDER BY decision_id", chosen),
    )


def quoted_candidates(db: Database, ids: list[str]) -> list[Row]:
    """The candidates with these ids or of these learnings, each with its `quotes`."""
    found = fetch(db, _CANDIDATES, {"ids": ids})
    candidates: dict[str, Row] = {row["candidate_id"]: row | {"quotes": []} for row in found}
    for quote in fetch(db, _QUOTES, {"candidates": list(candidates)}) if candidates else ():
        candidates[quote.pop("candidate_id")]["quotes"].append(quote)
    return list(candidates.values())


def published_id(db: Database, lesson: str) -> str:
    return only_match(lesson, (key for (key,) in db.execute(_MATCHES, {"start": id_prefix(lesson)}).fetchall()))


def relation_in_words(related: Row) -> str:
    passive = {"refines": "refined by", "supersedes": "superseded by"}
    relation: str = related["relation"]
    return (relation if related["outgoing"] else passive.get(relation, relation)).replace("_", " ")
