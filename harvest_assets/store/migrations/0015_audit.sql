-- A lesson that is said again after the line that states it is ignored, not known.
ALTER TABLE learnings ADD COLUMN written_at TEXT;
ALTER TABLE learnings DROP COLUMN known;
ALTER TABLE learnings ADD COLUMN known INTEGER AS (known_in IS NOT NULL AND coalesce(last_seen <= written_at, 1));

-- Findings on a line of an instruction file that the person turned down. The key is a hash, and holds no words.
CREATE TABLE dismissals (finding_key TEXT PRIMARY KEY, dismissed_at TEXT NOT NULL);
