-- A turn or reply held by several transcripts belongs to the one with the lowest claim.
WITH held AS (
    SELECT transcript_id, turn_id AS copy_id FROM stored.turns
    UNION ALL
    SELECT transcript_id, usage_id FROM stored.token_usage
),
repeated AS (SELECT hash(copy_id) AS hashed FROM held GROUP BY ALL HAVING count(*) > 1)
SELECT transcript_id, copy_id
FROM held
SEMI JOIN repeated ON hashed = hash(copy_id)
JOIN ledger.transcripts t USING (transcript_id)
QUALIFY row_number() OVER (PARTITION BY copy_id ORDER BY t.claim) > 1
ORDER BY ALL
