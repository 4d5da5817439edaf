-- One row each time something happened that may be part of a finding. `amount` is in the unit of its kind.
CREATE OR REPLACE TEMP TABLE occurrences AS
WITH attempts AS (
    -- Anything that worked and was not a read may have changed what the next attempt meets.
    SELECT *, count_if(outcome = 'ok' AND reads = []) OVER (PARTITION BY transcript_id ORDER BY seq) AS changes
    FROM window_calls
),
retry_loops AS (
    SELECT turn_id, 'retry-loop' AS kind, action AS subject, request AS quote
    FROM attempts SEMI JOIN (
        FROM failures WHERE NOT is_probe AND coalesce(kind, '') NOT IN ('edit-mismatch', 'malformed-patch')
    ) USING (turn_id)
    QUALIFY count(*) OVER (PARTITION BY transcript_id, changes, request, regexp_replace(output, '[\d.]+', '', 'g')) >= 3
),
-- A call's time includes any wait for permission. People take erratic times, and slow programs much the same each run.
slow_calls AS (
    SELECT turn_id, 'slow-call' AS kind, action AS subject, request AS quote, seconds AS amount
    FROM window_calls
    WHERE outcome IN ('ok', 'failed') AND reads = [] AND writes = [] AND NOT if(
        command IS NULL,
        regexp_matches(tool, '(?i)ask|plan|agent|wait|edit|write|patch|input|read|view|glob|grep|search|fetch'),
        regexp_matches(action, '^(?:git|gh|ls|cat|sed|awk|grep|rg|echo|printf|rm|mv|cp|mkdir|sleep|for|while|until)\b')
    )
    QUALIFY seconds >= 45 AND seconds / greatest(median(seconds) OVER (PARTITION BY action, session_id), 1) BETWEEN 0.5 AND 2
),
huge_outputs AS (
    SELECT turn_id, 'huge-output' AS kind, coalesce(parse_filename(reads[1]), action) AS subject, request AS quote,
           output_chars AS amount, output_chars >= 100_000 AS enough_alone
    FROM window_calls
    WHERE output_chars >= 30_000
),
rejections AS (
    SELECT c.turn_id, 'rejection' AS kind, c.tool AS subject, coalesce(any_value(said.text), any_value(request)) AS quote
    FROM window_calls c
    LEFT JOIN window_turns said ON said.kind = 'rejection' AND said.transcript_id = c.transcript_id AND said.line = c.line
    WHERE outcome = 'rejected'
    GROUP BY c.turn_id, c.tool
),
-- A transcript's last calls may simply be running still.
unanswered AS (
    SELECT turn_id, 'no-result' AS kind, tool AS subject, request AS quote
    FROM window_calls
    QUALIFY result_turn_id IS NULL AND outcome = 'unknown'
        AND seq < max(seq) FILTER (result_turn_id IS NOT NULL) OVER (PARTITION BY transcript_id)
),
recipes AS (
    SELECT arg_min(turn_id, seq) AS turn_id, 'recipe' AS kind, command AS subject, command AS quote
    FROM window_calls
    WHERE outcome = 'ok' AND length(command) BETWEEN 40 AND 300 AND len(split(command, '&&')) >= 3
        AND NOT contains(command, e'\n') AND NOT starts_with(action, 'git')
    GROUP BY command, session_id
),
harness_events AS (
    SELECT
        turn_id,
        CASE
            WHEN kind <> 'error' THEN kind
            WHEN regexp_matches(text, '(?i)\b40[13]\b|/login|api.key|unauthori[sz]ed|authenticat') THEN 'model-login'
            WHEN regexp_matches(text, '(?i)too long|context.(?:length|window|overflow)') THEN 'context-overflow'
            WHEN regexp_matches(text, '(?i)\b[45]29\b|overloaded|(?:rate|usage).limit|quota') THEN 'rate-limit'
            WHEN regexp_matches(text, '(?i)^API Error|^stream |request timed out') THEN 'model-service'
            ELSE 'runtime-error'
        END AS event,
        if(event = 'runtime-error', without_particulars(split_part(text, e'\n', 1)), '') AS subject,
        if(kind = 'compaction', '', text) AS quote
    FROM window_turns
    WHERE speaker = 'harness' AND kind IN ('error', 'compaction', 'interruption')
        AND NOT regexp_matches(text, '^\[(?:Tool call rejected|Request interrupted by user for tool use)')
)
SELECT * REPLACE (replace(left(subject, 300), '`', '''') AS subject)
FROM (
    SELECT turn_id, kind, subject, quote FROM failures WHERE kind IS NOT NULL
    UNION ALL BY NAME FROM retry_loops
    UNION ALL BY NAME FROM slow_calls
    UNION ALL BY NAME FROM huge_outputs
    UNION ALL BY NAME FROM rejections
    UNION ALL BY NAME FROM unanswered
    UNION ALL BY NAME FROM recipes
    UNION ALL BY NAME SELECT * RENAME (event AS kind) FROM harness_events
);
