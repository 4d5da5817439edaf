-- One row per attempt at a model call, written before it is made. It holds no text, and `forget` leaves it.
CREATE TABLE model_calls (
    call_id INTEGER PRIMARY KEY AUTOINCREMENT,
    started_at TEXT NOT NULL,
    day TEXT NOT NULL,  -- In the user's time zone.
    purpose TEXT NOT NULL,
    project TEXT,
    extractor TEXT NOT NULL,
    model TEXT NOT NULL,
    billing TEXT NOT NULL,  -- `usd` or `calls`: the cap that it counts against.
    usd REAL NOT NULL,  -- The worst case, until the call reports its usage.
    settled INTEGER NOT NULL DEFAULT 0,
    input_tokens INTEGER NOT NULL DEFAULT 0,
    output_tokens INTEGER NOT NULL DEFAULT 0,
    web_searches INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX model_calls_by_day ON model_calls (day);

-- What a request was answered with, or how it has failed so far.
CREATE TABLE model_cache (
    request_key TEXT PRIMARY KEY,
    answer TEXT,
    fault TEXT,
    attempts INTEGER NOT NULL DEFAULT 0,
    bad_answers INTEGER NOT NULL DEFAULT 0,
    retry_at TEXT,
    given_up INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE model_cache_sessions (
    request_key TEXT NOT NULL REFERENCES model_cache (request_key) ON DELETE CASCADE,
    session_id TEXT NOT NULL,
    PRIMARY KEY (request_key, session_id)
);

-- `remote_id` is null while the service may or may not have accepted the batch.
CREATE TABLE model_batches (
    batch_id INTEGER PRIMARY KEY AUTOINCREMENT,
    remote_id TEXT,
    model TEXT NOT NULL,
    submitted_at TEXT NOT NULL,
    poll_at TEXT NOT NULL
);
CREATE TABLE model_batch_requests (
    call_id INTEGER PRIMARY KEY REFERENCES model_calls (call_id),
    batch_id INTEGER NOT NULL REFERENCES model_batches (batch_id) ON DELETE CASCADE,
    request_key TEXT REFERENCES model_cache (request_key) ON DELETE SET NULL
);
CREATE INDEX model_batch_requests_by_key ON model_batch_requests (request_key);

-- What each transcript was when its excerpts were cut.
CREATE TABLE excerpted_transcripts (
    transcript_id TEXT PRIMARY KEY REFERENCES transcripts (transcript_id) ON DELETE CASCADE,
    fingerprint TEXT NOT NULL
);

-- The part of a transcript that one call shows. Those that are not yet answered are the queue.
CREATE TABLE excerpts (
    excerpt_id INTEGER PRIMARY KEY AUTOINCREMENT,
    transcript_id TEXT NOT NULL REFERENCES transcripts (transcript_id) ON DELETE CASCADE,
    request_key TEXT NOT NULL,
    reading_round TEXT NOT NULL,
    extractor TEXT NOT NULL,
    model TEXT NOT NULL,
    prompt_version TEXT NOT NULL,
    turn_ids TEXT NOT NULL,  -- A JSON array: the turn of each line.
    context_lines INTEGER NOT NULL,  -- How many of the first lines an earlier excerpt has covered.
    text TEXT,  -- Dropped once it is answered.
    rank REAL NOT NULL,
    last_turn_at TEXT
);
CREATE INDEX excerpts_by_transcript ON excerpts (transcript_id);
CREATE INDEX excerpts_unanswered ON excerpts (request_key) WHERE text NOT NULL;

-- What the stronger model has looked at. `retry_at` is set where it gave no verdict.
CREATE TABLE judged (
    learning_id TEXT PRIMARY KEY REFERENCES learnings (learning_id) ON DELETE CASCADE,
    question TEXT NOT NULL,  -- The sessions and conflicts that the learning had then.
    retry_at TEXT
);
