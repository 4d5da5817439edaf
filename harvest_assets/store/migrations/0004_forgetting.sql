CREATE TABLE forgotten_sessions (session_id TEXT PRIMARY KEY, forgotten_at TEXT NOT NULL);
-- So that restoring an older backup does not bring back the lessons that were added to one.
CREATE TABLE forgotten_projects (path TEXT NOT NULL, forgotten_at TEXT NOT NULL, PRIMARY KEY (path, forgotten_at));
-- A forgotten session keeps its claim, so its turns stay hidden in the forks that copied them.
CREATE TABLE forgotten_turns (turn_id TEXT PRIMARY KEY, claim TEXT NOT NULL) WITHOUT ROWID;

-- Transcripts that have left the ledger, until their bytes have left the archive and the lake.
CREATE TABLE removals (transcript_id TEXT PRIMARY KEY, session_id TEXT NOT NULL, day TEXT NOT NULL);
