WITH held AS (
    SELECT transcript_id, turn_id AS copy_id FROM stored.turns
    UNION ALL
    SELECT transcript_id, usage_id FROM stored.token_usage
),
repeated AS (SELECT hash(copy_id) AS hashed FROM held GROUP BY ALL HAVING count(*) > 1),
prompts AS MATERIALIZED (
    SELECT transcript_id, turn_id, ts, text, agent, (identity ->> 'stand_in') IS NOT NULL AS stands_in
    FROM stored.turns JOIN ledger.transcripts USING (transcript_id) WHERE speaker = 'human'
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
ORDER BY ALL
