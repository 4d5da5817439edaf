"""A prompt history stands in for a transcript only while there is none."""

import sqlite3

from harvest_assets.store.ledger import Ledger

# Old history lines name no session. Agents delete the oldest transcripts first, so those of a folder and day are
# taken only if they are older than every transcript of that folder.
_SUPERSEDED = """
WITH described AS (
    SELECT transcript_id, agent, cwd, identity ->> 'session_id' AS session_id, identity ->> 'stand_in' AS stand_in,
           identity ->> 'subagent' AND identity ->> 'part' <> '' AS side_file,
           substr(identity ->> 'started_at', 1, 10) AS day, held
    FROM (
        SELECT transcript_id, agent, cwd, identity, 1 AS held FROM transcripts
        UNION ALL SELECT transcript_id, agent, cwd, identity, 0 FROM files WHERE identity NOT NULL AND NOT archived
    )
),
real AS MATERIALIZED (SELECT * FROM described WHERE stand_in IS NULL AND (held OR :on_disk)),
oldest AS MATERIALIZED (SELECT agent, cwd, min(day) AS day FROM real GROUP BY agent, cwd)
SELECT transcript_id FROM described
WHERE stand_in = 'session' AND (agent, session_id) IN (SELECT agent, session_id FROM real WHERE NOT side_file)
UNION SELECT transcript_id FROM described d JOIN oldest o USING (agent, cwd) WHERE stand_in = 'day' AND d.day >= o.day
"""
# One stays while a decision rests on it alone. The next mining finds that lesson in the transcript, and frees it.
_REPLACEABLE = """
SELECT * FROM transcripts JOIN superseded_stand_ins USING (transcript_id)
WHERE transcript_id NOT IN (
    SELECT transcript_id FROM superseded_stand_ins
    JOIN members m USING (transcript_id) JOIN learnings USING (learning_id)
    WHERE decided AND NOT EXISTS (
        SELECT 1 FROM members WHERE learning_id = m.learning_id AND match_key = m.match_key
            AND transcript_id NOT IN (SELECT transcript_id FROM superseded_stand_ins)
    )
)
"""


def superseded_stand_ins(ledger: Ledger) -> set[str]:
    """The stand-ins whose transcript is on disk, in the archive, or was once in the archive."""
    for_good = ledger.execute("SELECT transcript_id FROM superseded_stand_ins")
    return {key for (key,) in [*for_good, *ledger.execute(_SUPERSEDED, {"on_disk": True})]}


def replaced_stand_ins(ledger: Ledger) -> list[sqlite3.Row]:
    """The stand-ins whose transcript has arrived since, and that may be removed. Inside the caller's transaction."""
    superseded = ledger.execute(_SUPERSEDED, {"on_disk": False}).fetchall()
    ledger.executemany("INSERT OR IGNORE INTO superseded_stand_ins VALUES (?)", superseded)
    return ledger.execute(_REPLACEABLE).fetchall()
