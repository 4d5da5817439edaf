"""Whether an agent's format has moved away from what its reader knows."""

from collections.abc import Collection

from harvest_assets.store.lake_views import Database

UNKNOWN_SHARE_LIMIT = 0.02
_UNKNOWN_SHARES = """
WITH skipped AS (SELECT transcript_id, count(*) AS records FROM skipped_records WHERE problem = 'unknown' GROUP BY ALL)
SELECT agent, coalesce(sum(records), 0) / greatest(sum(lines), 1)
FROM raw_transcripts LEFT JOIN skipped USING (transcript_id)
WHERE $all OR session_id IN (SELECT unnest($ids))
GROUP BY agent ORDER BY agent
"""


def unknown_shares(db: Database, session_ids: Collection[str] | None = None) -> dict[str, float]:
    """Per agent, the share of records that its reader did not understand: in these sessions, or in all."""
    parameters = {"all": session_ids is None, "ids": list(session_ids or ())}
    return dict(db.execute(_UNKNOWN_SHARES, parameters).fetchall())
