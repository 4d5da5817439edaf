-- Each failed call with its signature: a kind and a subject. An ordinary failure has no kind.
CREATE OR REPLACE TEMP TABLE failures AS
WITH cleaned AS (
    SELECT
        * EXCLUDE (kind, output),
        -- The wrappers go. Old Codex calls every failure a sandbox denial, and a shell's start-up noise is not the command's.
        trim(regexp_replace(
            output,
            '(?m)</?tool_use_error>|\x1b\[[0-9;]*m|\r|^(?:Error: )?Exit code:? -?\d+$|, stderr: |^.*shellenv\.sh: .*$'
            || '|^failed in sandbox \w+ with execution error: (?:sandbox denied exec error, exit code: \d+, stdout: )?',
            e'\n', 'g'
        ), e' \n') AS output,
        coalesce(regexp_matches(
            split_part(bare(command), '<<', 1),
            '(?:^|&& |; |\n)(?:\S*/)?(?:(?:uv|poetry) run |npx |python3? -m |bundle exec )?'
            || '(?:pytest|unittest|tox|jest|vitest|mocha|rspec|phpunit|playwright|mypy|pyright|ty|tsc|ruff|flake8|biome|act|[\w-]*lint'
            || '|(?:go|cargo|npm|pnpm|yarn|bun|deno|make|just|mise|gradlew?|mvnw?|dotnet|swift|mix)(?: run)? '
            || '(?:test|lint|check|build|vet|clippy|typecheck|fmt|verify|compile))\b'
        ), false) AS is_check,
        -- These answer a question with their exit status.
        regexp_matches(
            action,
            '^(?:[ef]?grep|rg|ag|find|fd|which|command|type|test|diff|cmp|pgrep|ls|gh pr checks|(?i:web_?fetch)'
            || '|git (?:grep|diff|rev-parse|cat-file|show-ref|merge-base|check-ignore|config))$'
        ) AS is_probe,
        coalesce(regexp_matches(command, '^[^\n]*(?:<<|\b(?:python3?|node|ruby) (?:-\w+ )*-[ce] )'), false) AS is_scratch
    FROM window_calls
    WHERE failed
),
lines AS (
    SELECT turn_id, is_check, trim(unnest(split(output, e'\n'))) AS said, generate_subscripts(split(output, e'\n'), 1) AS number
    FROM cleaned
),
recognized AS (
    SELECT turn_id, said, number, unnest(cause_of(said, is_check))
    FROM lines
    -- Neither a test's assertion nor an empty variable run as a command.
    WHERE NOT regexp_matches(said, '(?i)^(?:E\s+|>\s+)?(?:assert|expect)|_test\.go:\d+:|^\S+ permission denied:$')
),
best_recognized AS (
    FROM recognized WHERE kind IS NOT NULL QUALIFY row_number() OVER (PARTITION BY turn_id ORDER BY priority, number) = 1
),
complaints AS (
    SELECT turn_id, arg_min(said, number) AS complaint
    FROM lines
    WHERE regexp_matches(said, '(?i)\b(?:error|fatal|failed|cannot|can''t|could not|unable|invalid|refused|not found|must)\b')
        AND NOT regexp_matches(said, '(?i)^warn')
    GROUP BY turn_id
),
signed AS (
    SELECT
        cleaned.*,
        coalesce(said, complaint, nullif(split_part(output, e'\n', 1), ''), request) AS quote,
        captured,
        CASE
            WHEN kind IN ('missing-path', 'unmatched-glob') AND action IN ('ls', 'find', 'test') THEN NULL
            WHEN kind IN ('crash', 'missing-path') AND is_scratch THEN NULL
            WHEN kind = 'authentication' AND action ILIKE 'web%fetch' THEN NULL  -- A site that turns robots away.
            WHEN starts_with(command, '*** Begin Patch') THEN NULL  -- The shell ran a patch: its errors mean nothing.
            WHEN kind IS NOT NULL THEN kind
            WHEN is_check OR is_probe OR is_scratch OR regexp_matches(output, 'CONFLICT|(?i:could not apply)') THEN NULL
            WHEN complaint IS NOT NULL OR command IS NULL AND output <> '' THEN 'failure'
            WHEN output = '' AND NOT regexp_matches(command, '\b(?:grep|rg|test|which|diff)\b|\[ ') THEN 'silent-failure'
        END AS signature
    FROM cleaned LEFT JOIN best_recognized USING (turn_id) LEFT JOIN complaints USING (turn_id)
)
SELECT
    turn_id,
    signature AS kind,
    CASE
        WHEN signature IN ('missing-command', 'missing-module') THEN captured
        WHEN signature = 'permission' THEN lower(coalesce(nullif(captured, ''), 'permission denied'))
        WHEN signature = 'unknown-option' THEN action || ' ' || captured
        WHEN signature = 'authentication' THEN split_part(action, ' ', 1)
        WHEN signature IN ('timeout', 'silent-failure') THEN action
        WHEN signature = 'missing-path' THEN coalesce(
            nullif(regexp_extract(quote, '([^\s:''"]+)[''"]?: No such file', 1), ''),
            nullif(regexp_extract(quote, '(?:directory|exist): [''"]?([^\s''"]+)', 1), ''),
            reads[1],
            request
        )
        WHEN signature IN ('crash', 'failure') THEN action || ': ' || without_particulars(quote)
        ELSE ''
    END AS subject,
    quote,
    is_probe
FROM signed;
