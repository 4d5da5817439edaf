"""The findings about a file, or those of the sessions that gave a lesson."""

import re
from collections.abc import Sequence

from harvest_assets.store.file_paths import normalize
from harvest_assets.store.lake_views import Database
from harvest_assets.store.lineage import Row, fetch

_FINDINGS = """
WITH about AS (SELECT src_id AS candidate_id, dst_id AS file FROM edges WHERE relation = 'references'),
direct AS (
    FROM candidates WHERE learning_id = $learning
        OR candidate_id IN (SELECT candidate_id FROM about WHERE ends_with('/' || file, $file))
        -- A bare name has no edge unless a tool has opened the file.
        OR (regexp_matches(text, $name)
            AND candidate_id NOT IN (SELECT candidate_id FROM about WHERE ends_with(file, $end)))
)
SELECT c.*, l.status FROM candidates c JOIN sessions s USING (session_id) LEFT JOIN learnings l USING (learning_id)
WHERE s.project = $project AND (len($kinds::VARCHAR[]) = 0 OR list_contains($kinds::VARCHAR[], c.kind))
    AND (candidate_id IN (SELECT candidate_id FROM direct)
        OR session_id IN (SELECT session_id FROM direct WHERE learning_id = $learning))
-- Several extractors may have seen the same lesson in one turn.
QUALIFY row_number() OVER (
    PARTITION BY c.turn_id, coalesce(c.learning_id, candidate_id) ORDER BY c.score DESC, candidate_id
) = 1
ORDER BY candidate_id IN (SELECT candidate_id FROM direct) DESC, c.confidence = 'low', c.ts DESC, candidate_id
"""


def find_findings(
    db: Database, project: str, file: str | None, learning_id: str | None, kinds: Sequence[str] = ()
) -> list[Row]:
    """The doubtful ones come last. A lesson's own findings come before the others of its sessions."""
    wanted: dict[str, object] = {"project": project, "learning": learning_id, "kinds": list(kinds)}
    wanted |= dict.fromkeys(("file", "end", "name"))
    if file:
        ending = f"/{normalize(file).lstrip('/')}"
        name = ending.rpartition("/")[2]
        as_a_word = rf"(?:^|[^\w/.-]){re.escape(name)}(?:$|[^\w.-]|\.(?:\s|$))" if "." in name else None
        wanted |= {"file": ending, "end": f"/{name}", "name": as_a_word}
    return fetch(db, _FINDINGS, wanted)
