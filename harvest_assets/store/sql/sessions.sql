WITH main_files AS (
    SELECT t.*, r.source_path, f.* EXCLUDE (transcript_id)
    FROM ledger.transcripts t
    JOIN lake.raw_transcripts r USING (transcript_id)
    JOIN lake.transcript_facts f USING (transcript_id)
    QUALIFY row_number() OVER (PARTITION BY t.session_id ORDER BY t.claim) = 1
),
spoken AS (
    SELECT session_id, max(ts) AS ended_at, count(*) AS turns, count_if(speaker = 'human') AS human_turns
    FROM lake.turns
    GROUP BY session_id
),
used AS (
    SELECT session_id, sum(COLUMNS('_tokens$')) FROM lake.token_usage GROUP BY session_id
)
SELECT
    main_files.*,
    identity ->> 'parent_session_id' AS parent_session_id,
    coalesce(ended_at, started_at::TIMESTAMPTZ) AS ended_at,
    coalesce(COLUMNS('^(human_)?turns$|_tokens$'), 0)
FROM main_files
LEFT JOIN spoken USING (session_id)
LEFT JOIN used USING (session_id)
ORDER BY started_at, session_id
