-- One row per kind and subject that occurred on the day, with how it stood before.
WITH previous AS (
    -- The last day that had turns, so that Monday is compared with Friday.
    SELECT max(start) AS start
    FROM unnest($earlier_days::TIMESTAMPTZ[]) AS days (start)
    WHERE start <= (SELECT max(ts) FROM window_turns WHERE ts < getvariable('start'))
),
fixes AS (
    -- A fix is anchored where the failing command began, and a slow command's failure comes with a later poll.
    SELECT arg_min(failure.turn_id, failure.seq) AS turn_id, c.text AS fix
    FROM candidates c
    JOIN window_calls began ON began.call_id = c.turn_id
    JOIN window_calls failure ON failure.transcript_id = began.transcript_id AND failure.command = began.command
    WHERE c.kind = 'fix' AND c.origin = 'verified' AND failure.failed AND failure.seq >= began.seq
    GROUP BY c.candidate_id, c.text
),
placed AS (
    SELECT o.*, t.session_id, t.source_path, t.line, t.ts, s.agent, s.project, fix,
           t.ts >= getvariable('start') AS today, t.ts >= previous.start AND NOT today AS yesterday,
           row_number() OVER (PARTITION BY o.kind, subject, today, session_id ORDER BY fix IS NULL, t.ts, turn_id) AS in_session
    FROM occurrences o
    JOIN window_turns t USING (turn_id)
    JOIN sessions s USING (session_id)
    LEFT JOIN (SELECT turn_id, min(fix) AS fix FROM fixes GROUP BY turn_id) USING (turn_id)
    CROSS JOIN previous
)
SELECT
    kind,
    subject,
    count(*) FILTER (today) AS occurrences,
    count(DISTINCT session_id) FILTER (today) AS sessions,
    count(*) FILTER (yesterday) AS previous_occurrences,
    count(DISTINCT session_id) FILTER (yesterday) AS previous_sessions,
    count(*) FILTER (NOT today) AS earlier_occurrences,
    count(DISTINCT session_id) FILTER (NOT today) AS earlier_sessions,
    list(DISTINCT session_id ORDER BY session_id) AS session_ids,
    coalesce(sum(amount) FILTER (today), 0) AS amount,
    coalesce(bool_or(enough_alone OR fix IS NOT NULL) FILTER (today), false) AS enough_alone,
    list(DISTINCT agent ORDER BY agent) FILTER (today) AS agents,
    coalesce(list(DISTINCT project ORDER BY project) FILTER (today AND project IS NOT NULL), []) AS projects,
    arg_max(fix, (ts, turn_id)) AS fix,
    -- One from each session first, and among them the failure that was fixed.
    list({turn_id: turn_id, session_id: session_id, source_path: source_path, line: line, quote: left(quote, 400)}
         ORDER BY in_session, fix IS NULL, ts, turn_id) FILTER (today)[:$evidence] AS evidence,
    list(turn_id) FILTER (today) AS turn_ids
FROM placed
GROUP BY kind, subject
HAVING bool_or(today)
ORDER BY kind, subject
