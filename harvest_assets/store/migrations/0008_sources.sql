-- A file that holds several transcripts has one row for itself, and one more for each `excerpt` of it.
CREATE TABLE files_with_excerpts (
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
INSERT INTO files_with_excerpts (path, agent, size, mtime_ns, identity, cwd, transcript_id, generation, archived, problem)
SELECT path, agent, size, mtime_ns, identity, cwd, transcript_id, generation, archived, problem FROM files;
DROP TABLE files;
ALTER TABLE files_with_excerpts RENAME TO files;
CREATE INDEX files_by_transcript ON files (transcript_id);

-- Folders that the user named for a session, or for every session of one of the agent's workspaces.
CREATE TABLE assignments (
    agent TEXT NOT NULL,
    session_or_workspace TEXT NOT NULL,
    folder TEXT NOT NULL,
    PRIMARY KEY (agent, session_or_workspace)
);

-- Excerpts of a prompt history whose real transcript was archived. They stay unread even after that one is removed.
CREATE TABLE superseded_stand_ins (transcript_id TEXT PRIMARY KEY) WITHOUT ROWID;

-- Only the newest count as drift, so that one odd file does not fail a check for ever.
CREATE VIEW files_not_understood AS
SELECT agent, path, shape, mtime_ns FROM (
    SELECT agent, path, shape, mtime_ns,
           row_number() OVER (PARTITION BY agent ORDER BY mtime_ns DESC, path) AS recency
    FROM files WHERE excerpt = '' AND NOT imported AND agent IN (SELECT agent FROM files WHERE shape NOT NULL)
)
WHERE shape NOT NULL AND recency <= 10;
