-- Every time zone is a whole number of quarter hours from UTC, so each quarter lies in one local day.
SELECT epoch_ms(ts) // 900_000 * 900 AS quarter, count_if(is_turn)::BIGINT AS turns, bit_xor(hash(id)) AS turns_hash
FROM (
    SELECT ts, turn_id AS id, true AS is_turn FROM turns
    WHERE $project IS NULL OR session_id IN (SELECT session_id FROM sessions WHERE project = $project)
    UNION ALL
    SELECT coalesce(decided_at, created_at), brief_id, false FROM briefs
    WHERE status = 'ingested' AND coalesce(project = $project, true)
)
WHERE ts >= $start AND ts < $end
GROUP BY quarter
