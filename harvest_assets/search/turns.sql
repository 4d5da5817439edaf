-- What is searched of the wanted transcripts, in their order. Of tool output that is only errors.
WITH wanted AS (
    SELECT unnest($ids::VARCHAR[]) AS transcript_id, generate_subscripts($ids::VARCHAR[], 1) AS place
),
calls AS MATERIALIZED (
    SELECT transcript_id, turn_id, result_turn_id, failed, command IS NOT NULL AS is_shell
    FROM lake.tool_calls SEMI JOIN wanted USING (transcript_id) WHERE failed OR command IS NOT NULL
),
results AS (
    SELECT transcript_id, result_turn_id AS turn_id, bool_or(failed) AS failed FROM calls GROUP BY ALL
),
shells AS (SELECT DISTINCT transcript_id, turn_id, is_shell FROM calls WHERE is_shell),
parted AS (
    SELECT place, seq, transcript_id, turn_id, ts, text, CASE
        WHEN speaker = 'human' THEN 'prompt'
        WHEN kind = 'tool_call' THEN if(is_shell, 'command', 'call')
        WHEN speaker = 'assistant' THEN 'answer'
        WHEN kind = 'delegation' THEN 'delegation'
        WHEN kind = 'shell' THEN 'command'
        WHEN kind = 'error' OR failed THEN 'error'
        -- A pipe, as in `make | tail`, hides the exit code.
        WHEN NOT failed THEN if(regexp_matches(text, $error), 'error', NULL)
    END AS part
    FROM lake.turns JOIN wanted USING (transcript_id)
    LEFT JOIN results USING (transcript_id, turn_id) LEFT JOIN shells USING (transcript_id, turn_id)
)
SELECT transcript_id, part, text, turn_id, epoch(ts)::BIGINT, (hash(turn_id, part, text, ts) >> 1)::BIGINT
FROM parted WHERE part IS NOT NULL AND text != '' ORDER BY place, seq
