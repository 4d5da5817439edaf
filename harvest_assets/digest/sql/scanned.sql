WITH today AS (FROM window_turns WHERE ts >= getvariable('start')),
by_agent AS (SELECT agent, count(DISTINCT session_id) AS sessions FROM today JOIN sessions USING (session_id) GROUP BY agent)
SELECT
    (SELECT coalesce(map_from_entries(list((agent, sessions) ORDER BY agent)), MAP {}) FROM by_agent) AS sessions,
    count(*) AS turns,
    count(*) FILTER (speaker = 'human') AS prompts,
    (SELECT count(*) FROM window_calls WHERE ts >= getvariable('start')) AS tool_calls,
    (SELECT count(*) FROM window_calls WHERE ts >= getvariable('start') AND failed) AS failed_calls,
    ARRAY(
        SELECT DISTINCT model FROM token_usage
        WHERE ts >= getvariable('start') AND ts < getvariable('end') AND output_tokens > 0 AND model IS NOT NULL
            AND session_id IN (FROM chosen_sessions)
        ORDER BY model
    ) AS models
FROM today
