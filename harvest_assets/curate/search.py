"""Lists and searches the published learnings, and lists the findings that were left open."""

from collections.abc import Sequence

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
