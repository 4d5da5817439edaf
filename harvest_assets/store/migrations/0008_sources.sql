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
