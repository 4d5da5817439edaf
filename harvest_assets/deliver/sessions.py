"""Lists sessions, for the CLI, MCP, the web page and the vault."""

from datetime import datetime

from harvest_assets.store.lake_views import Database
from harvest_assets.store.lineage import Row, fetch

_SESSIONS = """
SELECT s.*, coalesce(found.candidates, 0) AS candidates
FROM sessions s
LEFT JOIN (SELECT session_id, count(*) AS candidates FROM candidates GROUP BY ALL) found USING (session_id)
WHERE ($project IS NULL OR s.project = $project) AND ($since::TIMESTAMPTZ IS NULL OR s.ended_at >= $since)
  AND NOT ($unresolved AND s.project IS NOT NULL)
ORDER BY s.started_at DESC, s.session_id
"""


def list_sessions(
    db: Database, project: str | None = None, since: datetime | None = None, unresolved: bool = False
) -> list[Row]:
    """Newest first."""
    return fetch(db, _SESSIONS, {"project": project, "since": since, "unresolved": unresolved})
