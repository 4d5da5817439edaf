-- Per agent, the records of the day's sessions that its reader did not understand.
SELECT
    agent AS subject,
    count(*) AS occurrences,
    count(DISTINCT session_id) AS sessions,
    list(DISTINCT session_id ORDER BY session_id) AS session_ids,
    [agent] AS agents,
    []::VARCHAR[] AS projects,
    list({session_id: session_id, source_path: source_path, line: line, quote: reason}
         ORDER BY source_path, line)[:$evidence] AS evidence
FROM skipped_records SEMI JOIN day_sessions USING (session_id)
WHERE problem = 'unknown'
GROUP BY agent
ORDER BY agent
