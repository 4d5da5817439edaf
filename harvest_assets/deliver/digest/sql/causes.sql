-- What a line of a failed call's output shows. These are macros so that each pattern is compiled once.

-- A pattern's groups capture the subject. It is padded to five of them, of which one at most captures something.
CREATE OR REPLACE TEMP MACRO cause(said, priority, kind, applies, pattern) AS if(
    applies AND regexp_matches(said, pattern, 'i'),
    {priority: priority, kind: kind,
     captured: regexp_replace(said, '(?i)^.*?(?:' || pattern || ').*()()()()()', '\1\2\3\4\5')},
    NULL
);

-- The most telling come first. Some do not apply to tests, linters and builds, whose own reports use the same words.
CREATE OR REPLACE TEMP MACRO cause_of(said, is_check) AS coalesce(
    cause(said, 1, 'edit-mismatch', NOT is_check,
        'String to replace not found|Failed to find expected lines|matches of the string to replace'
        || '|could not find the string to replace|modified since read'),
    cause(said, 2, 'malformed-patch', NOT is_check, 'invalid (?:patch )?hunk|invalid patch:'),
    cause(said, 3, 'unread-file', NOT is_check, 'File has not been read yet'),
    cause(said, 4, 'blocked', true,
        'Permission (?:for this action|to use .*) (?:was|has been) denied|action was rejected due to|Sandbox\(Denied'
        || '|patch rejected|PreToolUse:\w+ hook'),
    cause(said, 5, 'missing-command', true,
        'command not found: ([\w.+-]+)|([\w.+-]+): command not found\s*$|sh: \d+: ([\w.+-]+): not found'
        || '|''([\w.+-]+)'' is not recognized as|"([\w.+-]+)": executable file not found'),
    -- A dotted or relative name is the project's own code, often not written yet.
    cause(said, 6, 'missing-module', true, 'No module named ''?(\w+)(?:''|\s*$)|Cannot find (?:module|package) ''([@\w][\w/-]*)'''),
    cause(said, 7, 'unknown-option', true,
        '(?:unknown|unrecognized|invalid|illegal|no such) (?:flag|option|argument)s?(?: --|:)? [`''"]?([\w-]+)'),
    cause(said, 8, 'unmatched-glob', true, 'no matches found: '),
    cause(said, 9, 'authentication', NOT is_check,
        '(?:HTTP|status|code|error)\W{0,3}(?:code )?E?40[13]\b|\b40[13]\W{1,3}(?:Unauthorized|Forbidden)|Bad credentials'
        || '|not (?:logged in|authenticated)|authentication (?:failed|required)|Permission denied \(publickey'
        || '|(?:token|credentials?|session) (?:has |have |is )?expired|invalid api.key|agent refused operation'
        || '|could not read Username|Unable to locate credentials|auth login'),
    cause(said, 10, 'no-network', true,
        'error connecting to |no such host|Could not resolve host|\b(?:ENOTFOUND|EAI_AGAIN)\b|Network is unreachable'
        || '|Temporary failure in name resolution'),
    cause(said, 11, 'permission', true, '(operation not permitted|permission denied|read-only file system)|\bEACCES\b'),
    cause(said, 12, 'timeout', true, 'command timed out|timed out after \d'),
    cause(said, 13, 'wrong-folder', true,
        'cd: .*no such file|cannot find main module|not a git repository|Could not read package\.json'),
    cause(said, 14, 'missing-path', NOT is_check, 'No such file or directory|(?:File|Path) does not exist'),
    cause(said, 15, 'crash', NOT is_check, '^(?:panic: .*|Segmentation fault|[\w.]+(?:Error|Exception): .*)')
);

-- A line as a signature: without its quoted strings, paths and numbers.
CREATE OR REPLACE TEMP MACRO without_particulars(line) AS left(
    regexp_replace(regexp_replace(regexp_replace(regexp_replace(line,
        '(^|\W)(?:''[^'']*''|"[^"]*")', '\1…', 'g'),
        '[\w.~:@-]*[/\\][^\s:,)]+', 'PATH', 'g'),
        '\b[0-9a-f-]*\d[0-9a-f-]*\b|\d+', 'N', 'g'),
        '\s+', ' ', 'g'),
    90
);
