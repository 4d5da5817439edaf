CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- What the user opted in or out of. An empty path means everything, and an empty agent every agent.
CREATE TABLE tracked (
    path TEXT NOT NULL,
    agent TEXT NOT NULL,
    included INTEGER NOT NULL,
    first_run_at TEXT,
    PRIMARY KEY (path, agent)
);

-- Recorded working folders. `repository` and `checkout` were read from disk, and outlive a deleted worktree.
CREATE TABLE folders (
    cwd TEXT PRIMARY KEY,
    repository TEXT,
    checkout TEXT,
    in_repository INTEGER NOT NULL,
    repository_url TEXT
);

-- Every file of an agent that was seen, tracked or not, so that an unchanged one is never opened again.
CREATE TABLE files (
    path TEXT PRIMARY KEY,
    agent TEXT NOT NULL,
    size INTEGER NOT NULL,
    mtime_ns INTEGER NOT NULL,
    identity TEXT,
    cwd TEXT,
    transcript_id TEXT,
    generation INTEGER,
    archived INTEGER NOT NULL DEFAULT 0,
    problem TEXT
);
CREATE INDEX files_by_transcript ON files (transcript_id);

CREATE TABLE transcripts (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    transcript_id TEXT NOT NULL UNIQUE,
    agent TEXT NOT NULL,
    session_id TEXT NOT NULL,
    identity TEXT NOT NULL,
    subagent INTEGER NOT NULL,
    imported INTEGER NOT NULL DEFAULT 0,
    started_at TEXT NOT NULL,
    day TEXT NOT NULL,
    cwd TEXT,
    project TEXT,
    checkout TEXT,
    unresolved TEXT,
    revision TEXT NOT NULL DEFAULT '',  -- Changes with the archived bytes.
    hidings INTEGER NOT NULL DEFAULT 0,  -- Counts the times that turns it had copied were forgotten.
    mined INTEGER NOT NULL DEFAULT 0,
    -- A turn that several transcripts hold belongs to the lowest claim: the one that started first. Forks that
    -- keep their parent's timestamps tie, and then the first seen keeps it, so ownership never flips.
    claim TEXT AS (subagent || imported || started_at || printf('%012d', position))
);
CREATE INDEX transcripts_by_session ON transcripts (session_id);

-- One archive file. A transcript gets a further one when its file is cut short or rewritten.
CREATE TABLE generations (
    transcript_id TEXT NOT NULL REFERENCES transcripts (transcript_id) ON DELETE CASCADE,
    number INTEGER NOT NULL,
    source_path TEXT NOT NULL,
    length INTEGER NOT NULL,
    lines INTEGER NOT NULL,
    sha256 TEXT NOT NULL,
    stored_bytes INTEGER NOT NULL,
    PRIMARY KEY (transcript_id, number)
);

CREATE TABLE forgotten_sessions (session_id TEXT PRIMARY KEY, forgotten_at TEXT NOT NULL);
-- A forgotten session keeps its claim, so its turns stay hidden in the forks that copied them.
CREATE TABLE forgotten_turns (turn_id TEXT PRIMARY KEY, claim TEXT NOT NULL) WITHOUT ROWID;

-- Transcripts that have left the ledger, until their bytes have left the archive and the lake.
CREATE TABLE removals (transcript_id TEXT PRIMARY KEY, session_id TEXT NOT NULL, day TEXT NOT NULL);
