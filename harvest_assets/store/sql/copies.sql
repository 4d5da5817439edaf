WITH held AS (
    SELECT transcript_id, turn_id AS copy_id FROM lake.turns
    UNION ALL
    SELECT transcript_id, usage_id FROM lake.token_usage
),
repeated AS (SELECT hash(copy_id) AS hashed FROM held GROUP BY ALL HAVING count(*) > 1),
prompts AS MATERIALIZED (
    SELECT transcript_id, turn_id, ts, kind, text, agent, (identity ->> 'stand_in') IS NOT NULL AS stands_in
    FROM lake.turns JOIN ledger.transcripts USING (transcript_id) WHERE speaker = 'human'
),
replayed AS (
    SELECT *, count(DISTINCT text) OVER (PARTITION BY transcript_id) AS texts FROM prompts WHERE kind = 'replayed'
),
-- An import does not name its original. That is a session of another agent which holds most of its prompts.
originals AS (
    SELECT r.transcript_id, list(DISTINCT r.turn_id) AS turn_ids
    FROM replayed r JOIN (SELECT DISTINCT transcript_id, agent, text FROM prompts) p ON r.text = p.text AND r.agent != p.agent
    GROUP BY r.transcript_id, p.transcript_id, r.texts HAVING 2 * count(DISTINCT r.text) > r.texts
)
-- A turn or reply held by several transcripts belongs to the one with the lowest claim.
SELECT transcript_id, copy_id
FROM held
SEMI JOIN repeated ON hashed = hash(copy_id)
JOIN ledger.transcripts t USING (transcript_id)
QUALIFY row_number() OVER (PARTITION BY copy_id ORDER BY t.claim) > 1
UNION
-- A prompt history stands in for a deleted session, whose prompts a fork may still hold.
SELECT h.transcript_id, h.turn_id
FROM (FROM prompts WHERE stands_in) h
SEMI JOIN (FROM prompts WHERE NOT stands_in) p
    ON h.agent = p.agent AND h.text = p.text AND abs(epoch(h.ts - p.ts)) <= 600
UNION
SELECT transcript_id, unnest(turn_ids) FROM originals
ORDER BY ALL
