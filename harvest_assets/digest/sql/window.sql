CREATE OR REPLACE TEMP TABLE chosen_sessions AS
SELECT session_id FROM sessions WHERE getvariable('project') IS NULL OR project = getvariable('project');

-- The turns of the period and of the days looked back on. Only the text that a finding may quote is kept.
CREATE OR REPLACE TEMP TABLE window_turns AS
SELECT turn_id, transcript_id, session_id, seq, source_path, line, ts, speaker, kind,
       if(speaker = 'human' OR kind IN ('tool_call', 'error', 'interruption'), left(text, 400), '') AS text,
       if(kind = 'tool_result', hash(regexp_replace(text, '[\d.]+', '', 'g')), 0) AS output_hash
FROM turns
WHERE ts >= getvariable('since') AND ts < getvariable('end') AND session_id IN (FROM chosen_sessions);

-- What a command line does, without its folder, variables, runner and operands: `go test`, `mise run lint`.
CREATE OR REPLACE TEMP MACRO bare(command) AS regexp_replace(
    ltrim(command, e' \\\n'),
    '^(?:(?:cd|Set-Location|export|unset|source|set|\.) [^\n;&]*(?:&&|;|\n)\s*|env |time |sudo |\w+=\S* '
    || '|(?:uv|poetry|pipenv) run |npx |python3? -m )+',
    ''
);
CREATE OR REPLACE TEMP MACRO program_of(command) AS regexp_extract(bare(command), '^(?:\S*/)?([\w.+-]+)', 1);
CREATE OR REPLACE TEMP MACRO action_of(command) AS program_of(command) || regexp_extract(
    bare(command),
    '^(?:\S*/)?(?:git|gh|go|cargo|npm|pnpm|yarn|bun|pip3?|uv|docker|kubectl|terraform|make|just|mise|gradlew?|mvnw?|dotnet)'
    || '((?: (?:run|compose|pr|issue|mod))? [a-z][a-z0-9:-]*)(?:\s|$)',
    1
);

-- A call stands at its result, which is where its evidence is.
CREATE OR REPLACE TEMP TABLE window_calls AS
SELECT
    shown.* EXCLUDE (text),
    c.* EXCLUDE (turn_id, transcript_id, session_id, ts),
    coalesce(c.command, asked.text, c.tool) AS request,
    coalesce(nullif(action_of(c.command), ''), c.tool) AS action
FROM (FROM tool_calls WHERE ts >= getvariable('since') AND ts < getvariable('end')) c
JOIN window_turns shown ON shown.turn_id = coalesce(c.result_turn_id, c.turn_id)
LEFT JOIN window_turns asked ON asked.turn_id = c.turn_id;

-- A session none of whose records was understood has no turn, and counts on the day that it began.
CREATE OR REPLACE TEMP TABLE day_sessions AS
SELECT session_id FROM window_turns WHERE ts >= getvariable('start')
UNION
SELECT session_id FROM sessions SEMI JOIN chosen_sessions USING (session_id)
WHERE started_at >= getvariable('start') AND started_at < getvariable('end');
