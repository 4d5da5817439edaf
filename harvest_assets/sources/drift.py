"""Signs that an agent has just changed its format, which the share of unknown records in all history would not show."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from harvest_assets.sources.registry import installed_sources
from harvest_assets.store.drift import UNKNOWN_SHARE_LIMIT
from harvest_assets.store.lake_views import Database

_LATEST_SESSIONS = 5
_FEWEST_SESSIONS = 3  # One or two without a prompt are ordinary: a slash command with no arguments is none.

_NO_SESSION = "SELECT agent, count(*), min(source_path), min(modified_at) FROM files_not_understood GROUP BY agent"
# A session in which the agent never answered, such as one of `/clear` alone, says nothing either way.
_NO_PERSON = """
WITH latest AS (
    SELECT agent, source_path, started_at,
           turns = 0 OR (human_turns = 0 AND NOT list_contains($unattended, agent)) AS silent
    FROM sessions
    WHERE NOT (subagent OR imported OR headless)
      AND (human_turns > 0 OR turns = 0 OR session_id IN (SELECT session_id FROM turns WHERE speaker = 'assistant'))
    QUALIFY row_number() OVER (PARTITION BY agent ORDER BY started_at DESC, session_id) <= $latest
)
SELECT agent, count(*), max(source_path), min(started_at)
FROM latest GROUP BY agent HAVING bool_and(silent) AND count(*) >= $fewest
"""
_UNKNOWN_OF_LATE = """
WITH latest AS (
    FROM sessions QUALIFY row_number() OVER (PARTITION BY agent ORDER BY started_at DESC, session_id) <= $latest
),
unknown AS (SELECT transcript_id, count(*) AS records FROM skipped_records WHERE problem = 'unknown' GROUP BY ALL)
SELECT agent, sum(records), max(source_path) FILTER (records > 0), min(started_at) FILTER (records > 0)
FROM raw_transcripts JOIN (SELECT session_id, started_at FROM latest) USING (session_id)
LEFT JOIN unknown USING (transcript_id)
GROUP BY agent HAVING sum(records) > $share * sum(lines) AND sum(records) > 1
"""


@dataclass(frozen=True, order=True)
class Drift:
    agent: str
    sign: str
    source_path: str  # One file that shows it.
    since: datetime


def silent_drift(db: Database) -> list[Drift]:
    """From the published tables."""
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
        for agent, count, path, since in db.execute(query, parameters).fetchall()
    )
