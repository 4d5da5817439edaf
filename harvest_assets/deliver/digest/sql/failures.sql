-- Each failed call with its signature: a kind and a subject. An ordinary failure has no kind.

-- Known causes, the most telling first. A pattern's groups capture the subject. `in_checks` is false where a test's
-- own assertions use the same words.
CREATE OR REPLACE TEMP TABLE causes AS
FROM (VALUES
    (1, 'edit-mismatch', false,
        'String to replace not found|Failed to find expected lines|matches of the string to replace'
        || '|could not find the string to replace|modified since read'),
    (2, 'malformed-patch', false, 'invalid (?:patch )?hunk|invalid patch:'),
    (3, 'unread-file', false, 'File has not been read yet'),
    (4, 'blocked', true,
        'Permission (?:for this action|to use .*) (?:was|has been) denied|action was rejected due to|Sandbox\(Denied'
        || '|patch rejected|PreToolUse:\w+ hook'),
    (5, 'missing-command', true,
        'command not found: ([\w.+-]+)|([\w.+-]+): command not found\s*$|sh: \d+: ([\w.+-]+): not found'
        || '|''([\w.+-]+)'' is not recognized as|"([\w.+-]+)": executable file not found'),
    -- A dotted or relative name is the project's own code, often not written yet.
    (6, 'missing-module', true, 'No module named ''?(\w+)(?:''|\s*$)|Cannot find (?:module|package) ''([@\w][\w/-]*)'''),
    (7, 'unknown-option', true,
        '(?:unknown|unrecognized|invalid|illegal|no such) (?:flag|option|argument)s?(?: --|:)? [`''"]?([\w-]+)'),
    (8, 'unmatched-glob', true, 'no matches found: '),
    (9, 'authentication', false,
        '(?:HTTP|status|code|error)\W{0,3}(?:code )?E?40[13]\b|40[13]\W{1,3}(?:Unauthorized|Forbidden)|Bad credentials'
        || '|not (?:logged in|authenticated)|authentication (?:failed|required)|Permission denied \(publickey'
        || '|(?:token|credentials?|session) (?:has |have |is )?expired|invalid api.key|agent refused operation'
        || '|could not read Username|Unable to locate credentials|auth login'),
    (10, 'no-network', true,
        'error connecting to |no such host|Could not resolve host|ENOTFOUND|EAI_AGAIN|Network is unreachable'
        || '|Temporary failure in name resolution'),
    (11, 'permission', true, '(operation not permitted|permission denied|read-only file system)|EACCES'),
    (12, 'timeout', true, 'command timed out|timed out after \d'),
    (13, 'wrong-folder', true,
        'cd: .*no such file|cannot find main module|not a git repository|Could not read package\.json'),
    (14, 'missing-path', false, 'No such file or directory|(?:File|Path) does not exist'),
    (15, 'crash', false, '^(?:panic: .*|Segmentation fault|[\w.]+(?:Error|Exception): .*)')
) AS listed (priority, kind, in_checks, pattern);

CREATE OR REPLACE TEMP MACRO without_particulars(line) AS left(
    regexp_replace(regexp_replace(regexp_replace(regexp_replace(line,
        '(^|\W)(?:''[^'']*''|"[^"]*")', '\1…', 'g'),
        '[\w.~:@-]*[/\\][^\s:,)]+', 'PATH', 'g'),
        '\b[0-9a-f-]*\d[0-9a-f-]*\b|\d+', 'N', 'g'),
        '\s+', ' ', 'g'),
    90
);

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
    SELECT turn_id, kind, said, pattern
    FROM lines JOIN causes ON (in_checks OR NOT is_check) AND regexp_matches(said, pattern, 'i')
    -- Neither a test's assertion nor an empty variable run as a command.
    WHERE NOT regexp_matches(said, '(?i)^(?:E\s+|>\s+)?(?:assert|expect)|_test\.go:\d+:|^\S+ permission denied:$')
    QUALIFY row_number() OVER (PARTITION BY turn_id ORDER BY priority, number) = 1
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
        -- Padded to five groups, of which one at most has captured something.
        regexp_replace(said, '(?i)^.*?(?:' || pattern || ').*()()()()()', '\1\2\3\4\5') AS captured,
        CASE
            WHEN kind IN ('missing-path', 'unmatched-glob') AND action IN ('ls', 'find', 'test') THEN NULL
            WHEN kind IN ('crash', 'missing-path') AND is_scratch THEN NULL
            WHEN kind = 'authentication' AND action ILIKE 'web%fetch' THEN NULL  -- A site that turns robots away.
            WHEN starts_with(command, '*** Begin Patch') THEN 'malformed-patch'  -- The shell ran its text.
            WHEN kind IS NOT NULL THEN kind
            WHEN is_check OR is_probe OR is_scratch OR regexp_matches(output, 'CONFLICT|(?i:could not apply)') THEN NULL
            WHEN complaint IS NOT NULL OR command IS NULL AND output <> '' THEN 'failure'
            WHEN output = '' AND NOT regexp_matches(command, '\b(?:grep|rg|test|which|diff)\b|\[ ') THEN 'silent-failure'
        END AS signature
    FROM cleaned LEFT JOIN recognized USING (turn_id) LEFT JOIN complaints USING (turn_id)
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
