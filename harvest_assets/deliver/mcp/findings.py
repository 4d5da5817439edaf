"""The findings of the sessions that touched a file, or that gave a lesson."""

from collections.abc import Sequence

from harvest_assets.store.file_paths import normalize
from harvest_assets.store.lake_views import Database
from harvest_assets.store.lineage import Row, fetch

_FINDINGS = """
WITH file_edges AS (
    SELECT dst_id AS id FROM edges WHERE src_type = 'file' AND ends_with('/' || src_id, $file)
    UNION SELECT src_id FROM edges WHERE dst_type = 'file' AND ends_with('/' || dst_id, $file)
),
direct AS (FROM candidates WHERE learning_id = $learning OR candidate_id IN (FROM file_edges))
SELECT c.*, l.status FROM candidates c JOIN sessions s USING (session_id) LEFT JOIN learnings l USING (learning_id)
WHERE s.project = $project AND (len($kinds::VARCHAR[]) = 0 OR list_contains($kinds::VARCHAR[], c.kind))
    AND (session_id IN (FROM file_edges) OR session_id IN (SELECT session_id FROM direct))
ORDER BY candidate_id IN (SELECT candidate_id FROM direct) DESC, c.confidence = 'low', c.ts DESC, candidate_id
"""


def find_findings(
    db: Database, project: str, file: str | None, learning_id: str | None, kinds: Sequence[str] = ()
) -> list[Row]:
    """Those on the file or of the lesson come first, then the rest of their sessions', the doubtful ones last."""
    ending = f"/{normalize(file).lstrip('/')}" if file else None
    return fetch(db, _FINDINGS, {"project": project, "file": ending, "learning": learning_id, "kinds": list(kinds)})
