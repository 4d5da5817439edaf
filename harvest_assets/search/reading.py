"""Lists sessions, and opens one at a turn."""

from datetime import datetime
from typing import NamedTuple

from harvest_assets.store.errors import HarvestError
from harvest_assets.store.lake_views import Database
from harvest_assets.store.lineage import Row, fetch

_ORDER = """
SELECT turn_id FROM turns t JOIN raw_transcripts r USING (transcript_id)
WHERE t.session_id = $session ORDER BY r.subagent, r.day, transcript_id, seq
"""
_TURNS = """
WITH wanted AS (SELECT unnest($ids::VARCHAR[]) AS turn_id, generate_subscripts($ids::VARCHAR[], 1) AS place),
calls AS MATERIALIZED (SELECT turn_id, result_turn_id, tool, failed FROM tool_calls WHERE session_id = $session),
ends AS (
    SELECT turn_id, any_value(tool) AS tool, bool_or(failed) AS failed
    FROM (SELECT unnest([turn_id, result_turn_id]) AS turn_id, tool, failed FROM calls) GROUP BY turn_id
)
SELECT turn_id, ts, speaker, kind, action, text, tool, coalesce(failed, false) AS failed, source_path, line
FROM turns JOIN wanted USING (turn_id) LEFT JOIN ends USING (turn_id) WHERE session_id = $session ORDER BY place
"""


class OpenedSession(NamedTuple):
    session: Row  # Of `sessions`.
    turn_id: str | None  # The turn asked for, in full.
    # Each with `turn_id`, `ts`, `speaker`, `kind`, `action`, `text`, `tool`, `failed`, `source_path` and `line`.
    turns: list[Row]
    earlier: int  # Turns before these.
    later: int


def read_session(
    db: Database, session_id: str, turn_id: str | None, before: int, after: int, project: str | None = None
) -> OpenedSession:
    """The turns around one, named by its id or the start of it, or else the first. Subagents' turns come last."""
    sessions = fetch(db, "FROM sessions WHERE session_id = $session", {"session": session_id})
    if not sessions or project not in (None, sessions[0]["project"]):
        raise HarvestError(f"There is no session {session_id}{'' if project is None else ' in this project'}.")
    order = [key for (key,) in db.execute(_ORDER, {"session": session_id}).fetchall()]
    places = [place for place, key in enumerate(order) if key.startswith(turn_id)] if turn_id else [0]
    if len(places) != 1:
        problem = f"{len(places)} turns that start with" if places else "no turn"
        raise HarvestError(f"Session {session_id} has {problem} {turn_id}.")
    first, end = max(places[0] - before, 0), places[0] + after + 1
    turns = fetch(db, _TURNS, {"session": session_id, "ids": order[first:end]})
    return OpenedSession(sessions[0], order[places[0]] if turn_id else None, turns, first, len(order[end:]))


# Lists sessions, for the CLI, MCP, the web page and the vault.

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
    """The sessions, newest first."""
    return fetch(db, _SESSIONS, {"project": project, "since": since, "unresolved": unresolved})
