-- Recent days that have turns, in the user's time zone. A day is due while `built_from` differs from `turns_hash`.
CREATE TABLE digest_days (
    day TEXT PRIMARY KEY,
    turns_hash TEXT NOT NULL,
    built_from TEXT,  -- `turns_hash` when a run last built its digest.
    notified_at TEXT
);

-- The sessions that each file under `digests/` derives from, so that `forget` finds it.
CREATE TABLE digest_sources (
    file TEXT NOT NULL,
    session_id TEXT NOT NULL,
    PRIMARY KEY (file, session_id)
) WITHOUT ROWID;

-- Likewise for the candidates that `harvest route` proposed, which belong to no transcript.
CREATE TABLE routed_lessons (
    candidate_id TEXT NOT NULL,
    session_id TEXT NOT NULL,
    PRIMARY KEY (candidate_id, session_id)
) WITHOUT ROWID;
