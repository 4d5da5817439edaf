-- The part of a project that one reader is shown at once.
CREATE TABLE packets (
    packet_id TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    reading_round TEXT NOT NULL,
    request_key TEXT,  -- Its entry in `model_cache`. Null for a packet that `harvest read` gave out.
    extractor TEXT NOT NULL,
    model TEXT NOT NULL,
    prompt_version TEXT NOT NULL,
    lessons TEXT NOT NULL DEFAULT '[]',  -- JSON: the ids of the lessons that it showed,
    written TEXT NOT NULL DEFAULT '[]',  -- and a hash of each written rule.
    text TEXT,  -- Held only while an agent turns its pages.
    answered INTEGER NOT NULL DEFAULT 0,
    misquoted INTEGER NOT NULL DEFAULT 0,
    malformed INTEGER NOT NULL DEFAULT 0,
    repeated INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX packets_unanswered ON packets (request_key) WHERE NOT answered;

CREATE TABLE packet_lines (
    packet_id TEXT NOT NULL REFERENCES packets (packet_id) ON DELETE CASCADE,
    number INTEGER NOT NULL,
    turn_id TEXT NOT NULL,
    transcript_id TEXT NOT NULL REFERENCES transcripts (transcript_id) ON DELETE CASCADE,
    due_again INTEGER NOT NULL DEFAULT 0,  -- A rule that cited it went with a forgotten session.
    PRIMARY KEY (packet_id, number)
) WITHOUT ROWID;
CREATE INDEX packet_lines_by_transcript ON packet_lines (transcript_id);
CREATE INDEX packet_lines_by_turn ON packet_lines (turn_id);

-- The answers, a rule to a row, so that forgetting a session costs only the rules that draw on it.
CREATE TABLE model_rules (
    rule_id INTEGER PRIMARY KEY AUTOINCREMENT,
    packet_id TEXT NOT NULL REFERENCES packets (packet_id) ON DELETE CASCADE,
    group_key TEXT,  -- Shared by the rules of one lesson. Null for a finding on an excerpt.
    learning_id TEXT,  -- The lesson that the model named.
    written TEXT,  -- The hash of the written rule that it named.
    text TEXT NOT NULL,
    kind TEXT NOT NULL,
    category TEXT NOT NULL,
    confidence TEXT NOT NULL,
    files TEXT NOT NULL,
    sessions TEXT NOT NULL,  -- JSON: those of the lesson that it named, whose words it may repeat.
    shelved INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX model_rules_by_packet ON model_rules (packet_id);
CREATE INDEX model_rules_by_group ON model_rules (group_key);

CREATE TABLE model_rule_lines (
    rule_id INTEGER NOT NULL REFERENCES model_rules (rule_id) ON DELETE CASCADE,
    packet_id TEXT NOT NULL,
    number INTEGER NOT NULL,
    quote TEXT,  -- Only answers on excerpts chose their own.
    FOREIGN KEY (packet_id, number) REFERENCES packet_lines (packet_id, number) ON DELETE CASCADE
);
CREATE INDEX model_rule_lines_by_rule ON model_rule_lines (rule_id);
CREATE INDEX model_rule_lines_by_line ON model_rule_lines (packet_id, number);

-- What each transcript was when it was last looked through for the chosen model, so that `status` needs no lake.
CREATE TABLE reading_marks (
    transcript_id TEXT PRIMARY KEY REFERENCES transcripts (transcript_id) ON DELETE CASCADE,
    fingerprint TEXT NOT NULL,
    unread INTEGER NOT NULL,
    last_turn_at TEXT
);

-- An excerpt that was paid for becomes a packet. The next run takes its answer from `model_cache`, or from its batch.
INSERT INTO packets (packet_id, project, reading_round, request_key, extractor, model, prompt_version)
SELECT 'excerpt-' || excerpt_id, coalesce(project, 'unresolved:' || session_id), reading_round, request_key, extractor,
    model, prompt_version
FROM excerpts JOIN transcripts USING (transcript_id)
WHERE excerpt_id IN (SELECT min(excerpt_id) FROM excerpts GROUP BY request_key, turn_ids) AND (
    request_key IN (SELECT request_key FROM model_cache WHERE answer NOT NULL)
    OR request_key IN (SELECT request_key FROM model_batch_requests WHERE request_key NOT NULL)
)
ORDER BY excerpt_id;
INSERT INTO packet_lines
SELECT packet_id, key + 1, value, transcript_id, 0
FROM excerpts JOIN packets ON packet_id = 'excerpt-' || excerpt_id, json_each(turn_ids);
DROP TABLE excerpts;
DROP TABLE excerpted_transcripts;
