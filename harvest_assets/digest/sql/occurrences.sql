-- One row each time something other than a failure happened that may be part of a finding. `amount` is in the unit of its kind.
CREATE OR REPLACE TEMP TABLE occurrences AS
WITH attempts AS (
    -- Anything that worked and was not a read may have changed what the next attempt meets.
    SELECT *, count_if(outcome = 'ok' AND reads = []) OVER (PARTITION BY transcript_id ORDER BY seq) AS changes
    FROM window_calls
),
retry_loops AS (
    SELECT turn_id, 'retry-loop' AS kind, action AS subject, request AS quote
    FROM attempts
    WHERE failed AND turn_id NOT IN (SELECT result_turn_id FROM failures WHERE kind IN ('edit-mismatch', 'malformed-patch'))
    QUALIFY count(*) OVER (PARTITION BY transcript_id, changes, request, output_hash) >= 3
),
-- A call's time includes any wait for permission. People take erratic times, and slow programs much the same each run.
slow_calls AS (
    SELECT turn_id, 'slow-call' AS kind, action AS subject, request AS quote, seconds AS amount
    FROM window_calls
    WHERE outcome IN ('ok', 'failed') AND reads = [] AND writes = [] AND NOT if(
        command IS NULL,
        regexp_matches(tool, '(?i)ask|plan|agent|wait|edit|write|patch|input|read|view|glob|grep|search|fetch'),
        regexp_matches(action, '^(?:git|gh|ls|find|cat|sed|awk|grep|rg|echo|printf|rm|mv|cp|mkdir|sleep|for|while|until)\b')
    )
    QUALIFY seconds >= 45 AND seconds / greatest(median(seconds) OVER (PARTITION BY action, session_id), 1) BETWEEN 0.5 AND 2
),
huge_outputs AS (
    SELECT turn_id, 'huge-output' AS kind, coalesce(parse_filename(reads[1]), action) AS subject, request AS quote,
           output_chars AS amount, output_chars >= 100_000 AS enough_alone
    FROM window_calls
    WHERE output_chars >= 30_000
),
-- The reason for a refusal or an interruption is in what the person said next.
reasons AS (
    SELECT transcript_id, seq, text, rule
    FROM window_turns
    LEFT JOIN (
        SELECT turn_id, arg_max(text, score) AS rule FROM candidates
        WHERE kind = 'rule' AND origin = 'human' AND confidence != 'low' AND standalone GROUP BY turn_id
    ) USING (turn_id)
    WHERE speaker = 'human'
),
stopped AS (
    SELECT turn_id, transcript_id, seq, 'rejection' AS kind, if(command IS NULL, tool, action) AS subject, request
    FROM window_calls
    WHERE outcome = 'rejected'
    UNION ALL
    SELECT turn_id, transcript_id, seq, kind, '', text
    FROM window_turns
    WHERE speaker = 'harness' AND kind = 'interruption'
        AND NOT regexp_matches(text, '^\[(?:Tool call rejected|Request interrupted by user for tool use)')
),
stops AS (
    SELECT turn_id, kind, subject, coalesce(said.text, request) AS quote, rule
    FROM stopped ASOF LEFT JOIN reasons said ON said.transcript_id = stopped.transcript_id AND said.seq >= stopped.seq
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
            WHEN regexp_matches(text, '(?i)\b[45]29\b|overloaded|(?:rate|usage|your).limit|quota') THEN 'rate-limit'
            WHEN regexp_matches(text, '(?i)^API Error|^stream |request timed out') THEN 'model-service'
            ELSE 'runtime-error'
        END AS event,
        if(event = 'runtime-error', split_part(text, e'\n', 1), '') AS subject,
        if(kind = 'compaction', '', text) AS quote
    FROM window_turns
    WHERE speaker = 'harness' AND kind IN ('error', 'compaction')
)
SELECT * REPLACE (left(subject, 300) AS subject)
FROM (
    FROM retry_loops
    UNION ALL BY NAME FROM slow_calls
    UNION ALL BY NAME FROM huge_outputs
    UNION ALL BY NAME FROM stops
    UNION ALL BY NAME FROM unanswered
    UNION ALL BY NAME FROM recipes
    UNION ALL BY NAME SELECT * RENAME (event AS kind) FROM harness_events
);
