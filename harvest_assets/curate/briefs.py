"""Reads the published research queue and briefs, for the CLI, the web page and the delivery of ingested ones."""

from harvest_assets.store.lake_views import Database
from harvest_assets.store.lineage import Row, fetch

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
