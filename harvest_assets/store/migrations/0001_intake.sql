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
-- A file that holds several transcripts has one row for itself, and one more for each `excerpt` of it.
CREATE TABLE files (
    path TEXT NOT NULL,
    excerpt TEXT NOT NULL DEFAULT '',  -- The transcript's id.
    agent TEXT NOT NULL,
    size INTEGER NOT NULL,
    mtime_ns INTEGER NOT NULL,
    identity TEXT,
    cwd TEXT,
    transcript_id TEXT,
    generation INTEGER,
    archived INTEGER NOT NULL DEFAULT 0,
    problem TEXT,
    retry INTEGER NOT NULL DEFAULT 0,  -- The problem may pass with no change to the file, as a permission does.
    shape TEXT,  -- Of a record, when the problem is that its reader does not understand the file.
    scan TEXT,  -- Of a shared file: how far it has been sorted into excerpts.
    spans TEXT,  -- Of an excerpt: where its lines are.
    imported INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (path, excerpt)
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
