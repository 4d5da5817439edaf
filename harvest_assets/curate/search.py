"""Reads the published tables: lists and searches learnings and briefs, and traces a lesson to its turns."""

from collections.abc import Sequence
from dataclasses import dataclass

from harvest_assets.curate.ids import id_prefix, only_match
from harvest_assets.extract.protocol import LOOKUP_KINDS
from harvest_assets.store.lake_views import Database
from harvest_assets.store.lineage import Row, fetch
from harvest_assets.store.tables.learnings import BEST_FIRST

CONFIDENCES = ("high", "medium", "low")
_IN_PROJECT = "($project IS NULL OR project = $project OR project IS NULL)"
_LISTED = f"""
FROM learnings WHERE {_IN_PROJECT} AND list_contains($statuses, status)
    AND (status != 'pending' OR list_contains($confidences, confidence)) AND kind = coalesce($kind, kind)
ORDER BY list_position($statuses, status), {BEST_FIRST}
"""
_FOUND = f"""
WITH wordings AS (SELECT learning_id, string_agg(text, ' ') AS said FROM candidates GROUP BY learning_id)
SELECT l.* FROM learnings l LEFT JOIN wordings USING (learning_id)
WHERE {_IN_PROJECT} AND list_bool_and(
    list_transform($words, lambda word: contains(lower(concat_ws(' ', text, said, files::VARCHAR)), lower(word)))
)
ORDER BY status = 'promoted' DESC, status = 'pending' DESC, {BEST_FIRST}
"""
_OPEN = """
SELECT c.* EXCLUDE (features), s.project, s.title, l.status
FROM candidates c JOIN sessions s USING (session_id) LEFT JOIN learnings l USING (learning_id)
WHERE list_contains($kinds, c.kind) AND ($project IS NULL OR s.project = $project) ORDER BY ts DESC, candidate_id
"""


def list_lessons(
    db: Database,
    project: str | None = None,
    statuses: tuple[str, ...] = ("promoted", "pending"),
    lowest_confidence: str = "medium",
    kind: str | None = None,
) -> list[Row]:
    """Rows of `learnings`, by status and then best first. A project's include those at user scope."""
    confidences = list(CONFIDENCES[: CONFIDENCES.index(lowest_confidence) + 1])
    chosen = {"project": project, "statuses": list(statuses), "confidences": confidences, "kind": kind}
    return fetch(db, _LISTED, chosen)


def list_findings(db: Database, project: str | None = None, kinds: Sequence[str] = LOOKUP_KINDS) -> list[Row]:
    """Rows of `candidates`, newest first, with their session's `project` and `title`."""
    return fetch(db, _OPEN, {"project": project, "kinds": list(kinds)})


def search(db: Database, query: str, project: str | None = None) -> list[Row]:
    """Rows of `learnings` of any status whose wordings or files hold every word of the query, promoted first."""
    words = query.encode(errors="replace").decode().split()
    return fetch(db, _FOUND, {"project": project, "words": words}) if words else []


# The chain from a lesson down to the lines that said it.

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


# Reads the published research queue and briefs, for the CLI, the web page and the delivery of ingested ones.

_QUEUE = """
FROM research_targets WHERE $project IS NULL OR project IS NULL OR project = $project
ORDER BY list_position(['in_progress', 'pending', 'known', 'dropped'], status),
    problem IS NOT NULL, priority DESC, depth, created_at, target_id
"""
_WITH_STATEMENTS = """
WITH said AS (
    SELECT brief_id, max(weight) AS best,
        list({'text': text, 'change': change, 'citation': citation, 'turn_id': turn_id} ORDER BY position) AS statements
    FROM brief_statements GROUP BY brief_id
)
SELECT briefs.*, statements FROM briefs JOIN said USING (brief_id)
WHERE list_contains($statuses, status) AND target_id = coalesce($target_id, target_id)
    AND ($project IS NULL OR project = $project OR (project IS NULL AND source_kind != 'session'))
ORDER BY term, target_id, list_position($statuses, status), best DESC, score DESC, brief_id
"""


def list_targets(db: Database, project: str | None = None) -> list[Row]:
    """Rows of `research_targets`, those that wait first, in the order in which they are taken."""
    return fetch(db, _QUEUE, {"project": project})


def list_briefs(db: Database, *statuses: str, project: str | None = None, target_id: str | None = None) -> list[Row]:
    """Rows of `briefs`, each with its cited `statements`. Of a term's briefs, the best explanation is first."""
    return fetch(db, _WITH_STATEMENTS, {"statuses": list(statuses), "project": project, "target_id": target_id})


def search_briefs(db: Database, query: str, project: str | None = None) -> list[Row]:
    """The ingested briefs that hold every word of the query."""
    words = query.casefold().split()
    briefs = list_briefs(db, "ingested", project=project) if words else []
    return [brief for brief in briefs if all(map(_searchable(brief).__contains__, words))]


def source_label(brief: Row) -> str:
    """Where it came from, who said it and when, on one line."""
    place = f"session {brief['source'][:8]}" if brief["source_kind"] == "session" else brief["source"]
    day = brief["source_date"] and f"{brief['source_date']:%Y-%m-%d}"
    return ", ".join(filter(None, (place, brief["author"], day)))


def _searchable(brief: Row) -> str:
    lists = (*brief["main_takeaways"], *brief["new_events"], *brief["potential_consequences"])
    return " ".join((brief["term"], brief["executive_summary"], *lists)).casefold()
