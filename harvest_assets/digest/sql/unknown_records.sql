-- Per agent, the records of the period's sessions that its reader did not understand.
SELECT agent, list({session_id: session_id, source_path: source_path, line: line, quote: reason}
                   ORDER BY source_path, line) AS records
FROM skipped_records SEMI JOIN day_sessions USING (session_id)
WHERE problem = 'unknown'
GROUP BY agent
ORDER BY agent
