"""What a vault shows, read from the published tables."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from harvest_assets.curate.briefs import list_briefs
from harvest_assets.store.lake_views import Database
from harvest_assets.store.lineage import Row, fetch

_FINDINGS = """
SELECT c.* EXCLUDE (features) FROM candidates c JOIN sessions s USING (session_id)
WHERE $project IS NULL OR s.project = $project ORDER BY ts, candidate_id
"""
_LEARNINGS = f"""
FROM learnings WHERE $project IS NULL OR project = $project OR learning_id IN (SELECT learning_id FROM ({_FINDINGS}))
ORDER BY score DESC, learning_id
"""
_SESSIONS = f"FROM sessions SEMI JOIN ({_FINDINGS}) USING (session_id) ORDER BY started_at, session_id"
_QUOTES = f"""
SELECT candidate_id, quote, speaker, source_path, line
FROM (FROM evidence SEMI JOIN ({_FINDINGS}) USING (candidate_id)) JOIN turns USING (turn_id) ORDER BY seq, quote
"""
_REFERENCES = """
SELECT src_id AS candidate_id, dst_id AS file FROM edges WHERE relation = 'references' AND src_type = 'candidate'
    AND dst_type = 'file' ORDER BY ALL
"""
_DISCUSSIONS = """
SELECT src_id AS file, session_id FROM edges JOIN sessions ON session_id = dst_id
WHERE relation = 'discussed_in' AND src_type = 'file' AND starts_with(src_id, project || '/') ORDER BY ALL
"""
_RELATIONS = "FROM edges WHERE src_type = 'learning' AND dst_type = 'learning' ORDER BY ALL"


@dataclass(frozen=True)
class Contents:
    sessions: list[Row]
    findings: list[Row]
    learnings: list[Row]
    quotes: list[Row]
    references: list[Row]  # From a finding to a file.
    discussions: list[Row]  # From a project's file to a session that touched or named it.
    relations: list[Row]  # Between learnings.
    briefs: list[Row]


def read_contents(db: Database, project: str | None) -> Contents:
    sessions, findings, learnings, quotes = (
        fetch(db, query, {"project": project}) for query in (_SESSIONS, _FINDINGS, _LEARNINGS, _QUOTES)
    )
    sessions = [row | {"name": row["title"] or row["agent"]} for row in sessions]
    finding_ids, session_ids = {row["candidate_id"] for row in findings}, {row["session_id"] for row in sessions}
    references = [row for row in fetch(db, _REFERENCES) if row["candidate_id"] in finding_ids]
    discussions = [row for row in fetch(db, _DISCUSSIONS) if row["session_id"] in session_ids]
    relations, briefs = fetch(db, _RELATIONS), list_briefs(db, "ingested", project=project)
    return Contents(sessions, findings, learnings, quotes, references, discussions, relations, briefs)


def grouped(rows: Iterable[Row], column: str) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[column]].append(row)
    return groups
