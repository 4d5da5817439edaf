"""Signs that an agent's format has moved away from what its reader knows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime

from harvest_assets.sources.registry import installed_sources
from harvest_assets.store.lake_views import Database

UNKNOWN_SHARE_LIMIT = 0.02
_LATEST_SESSIONS = 5
_FEWEST_SESSIONS = 3  # One or two without a prompt are ordinary: a slash command with no arguments is none.

_UNKNOWN = "SELECT transcript_id, count(*) AS records FROM skipped_records WHERE problem = 'unknown' GROUP BY ALL"
_UNKNOWN_SHARES = f"""
SELECT agent, coalesce(sum(records), 0) / greatest(sum(lines), 1)
FROM raw_transcripts LEFT JOIN ({_UNKNOWN}) USING (transcript_id)
WHERE $all OR session_id IN (SELECT unnest($ids))
GROUP BY agent ORDER BY agent
"""
# One file can be lost while its agent's share stays small. If nearly all of it is new, it is more than bookkeeping.
_POORLY_UNDERSTOOD = """
WITH skipped AS (
    SELECT transcript_id, count_if(problem = 'unknown') AS unknown, count(*) AS unread
    FROM skipped_records WHERE problem != 'unreadable' GROUP BY ALL
)
SELECT agent, source_path, unread::BIGINT, greatest(lines, unread)::BIGINT
FROM raw_transcripts JOIN skipped USING (transcript_id)
WHERE (unknown > 0 AND list_contains($drifted, agent)) OR (unknown > 1 AND unknown > 0.1 * lines)
   OR (unread >= 20 AND unread > 0.8 * lines)
ORDER BY unread DESC, source_path
"""
_NO_SESSION = "SELECT agent, count(*), min(source_path), min(modified_at) FROM files_not_understood GROUP BY agent"
# A session in which the agent never answered, such as one of `/clear` alone, says nothing either way.
_NO_PERSON = """
WITH answered AS (
    SELECT session_id FROM turns SEMI JOIN (FROM sessions WHERE human_turns = 0) USING (session_id)
    WHERE speaker = 'assistant'
),
latest AS (
    SELECT agent, source_path, started_at,
           turns = 0 OR (human_turns = 0 AND NOT list_contains($unattended, agent)) AS silent
    FROM sessions
    WHERE NOT (subagent OR imported OR headless)
      AND (human_turns > 0 OR turns = 0 OR session_id IN (FROM answered))
    QUALIFY row_number() OVER (PARTITION BY agent ORDER BY started_at DESC, session_id) <= $latest
)
SELECT agent, count(*), max(source_path), min(started_at)
FROM latest GROUP BY agent HAVING bool_and(silent) AND count(*) >= $fewest
"""
# Spares most stores the query above, which reads every turn.
_HAS_SILENT_RUN = """
SELECT 1 FROM (
    FROM sessions WHERE NOT (subagent OR imported OR headless)
    QUALIFY started_at >= coalesce(max(started_at) FILTER (human_turns > 0) OVER (PARTITION BY agent), started_at)
) WHERE human_turns = 0 GROUP BY agent HAVING count(*) >= $fewest
"""
_UNKNOWN_OF_LATE = f"""
WITH latest AS (
    FROM sessions QUALIFY row_number() OVER (PARTITION BY agent ORDER BY started_at DESC, session_id) <= $latest
)
SELECT agent, sum(records), max(source_path) FILTER (records > 0), min(started_at) FILTER (records > 0)
FROM raw_transcripts JOIN (SELECT session_id, started_at FROM latest) USING (session_id)
LEFT JOIN ({_UNKNOWN}) USING (transcript_id)
GROUP BY agent HAVING sum(records) > $share * sum(lines) AND sum(records) > 1
"""


@dataclass(frozen=True, order=True)
class Drift:
    agent: str
    sign: str
    source_path: str  # One file that shows it.
    since: datetime


@dataclass(frozen=True)
class PoorlyUnderstood:
    agent: str
    source_path: str
    records: int
    lines: int

    def __str__(self) -> str:
        return f"{self.source_path} ({self.records} of {self.lines} records)"


def poorly_understood(db: Database, shares: Mapping[str, float] | None = None) -> list[PoorlyUnderstood]:
    """The transcripts whose words or tool calls may be lost, the worst first."""
    drifted = [agent for agent, share in (shares or unknown_shares(db)).items() if share > UNKNOWN_SHARE_LIMIT]
    return [PoorlyUnderstood(*row) for row in db.execute(_POORLY_UNDERSTOOD, {"drifted": drifted}).fetchall()]


def unknown_shares(db: Database, session_ids: Collection[str] | None = None) -> dict[str, float]:
    """Per agent, the share of records whose words or tool calls may be lost: in these sessions, or in all."""
    parameters = {"all": session_ids is None, "ids": list(session_ids or ())}
    return dict(db.execute(_UNKNOWN_SHARES, parameters).fetchall())


def silent_drift(db: Database) -> list[Drift]:
    """Signs of a recent change, which the share of unknown records in all history would not show."""
    unattended = [name for name, source in installed_sources().items() if source.unattended]
    latest = {"latest": _LATEST_SESSIONS}
    signs: tuple[tuple[str, str, Mapping[str, object]], ...] = (
        ("{} of its newest files gave no session", _NO_SESSION, {}),
        (
            "its latest {} sessions have no human turn",
            _NO_PERSON,
            latest | {"fewest": _FEWEST_SESSIONS, "unattended": unattended},
        ),
        (
            "{} records of its latest sessions are not understood",
            _UNKNOWN_OF_LATE,
            latest | {"share": UNKNOWN_SHARE_LIMIT},
        ),
    )
    return sorted(
        Drift(agent, sign.format(count), path, since)
        for sign, query, parameters in signs
        if query is not _NO_PERSON or db.execute(_HAS_SILENT_RUN, {"fewest": _FEWEST_SESSIONS}).fetchall()
        for agent, count, path, since in db.execute(query, parameters).fetchall()
    )
