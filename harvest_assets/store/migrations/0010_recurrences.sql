-- A loose sighting was found by subject or by an error's signature. Only the ledger holds it.
ALTER TABLE members ADD COLUMN loose INTEGER NOT NULL DEFAULT 0;
ALTER TABLE members ADD COLUMN anchor TEXT;  -- Of a loose sighting: its clause, or its error's signature.
ALTER TABLE members ADD COLUMN weight REAL NOT NULL DEFAULT 0;  -- What it adds to its group's score.
ALTER TABLE members ADD COLUMN fitness REAL NOT NULL DEFAULT 0;  -- Of its text, as its group's.
ALTER TABLE members ADD COLUMN reverses INTEGER;  -- It says the opposite of its lesson. Null until that is checked.
ALTER TABLE members ADD COLUMN group_key TEXT;  -- A model's rule, or a recurring failure.
ALTER TABLE members ADD COLUMN cited TEXT NOT NULL DEFAULT '';  -- All the turns that it quotes.
-- Strict sayings count towards self-promotion only with those of their own strand. A lesson's first strand is null;
-- others are lessons that joined it for their subject alone.
ALTER TABLE members ADD COLUMN strand TEXT;
CREATE INDEX members_by_group ON members (group_key) WHERE group_key IS NOT NULL;
CREATE INDEX members_unchecked ON members (learning_id) WHERE loose AND reverses IS NULL;

ALTER TABLE learnings ADD COLUMN worded_by TEXT;
ALTER TABLE learnings ADD COLUMN searched INTEGER NOT NULL DEFAULT 0;  -- History was searched for its present words.
ALTER TABLE learnings ADD COLUMN reworded_at TEXT;
UPDATE learnings SET
    worded_by = CASE
        WHEN edited_text IS NOT NULL THEN 'you'
        ELSE (SELECT nullif(replace(extractor, 'added', 'you'), 'local') FROM members WHERE candidate_id = text_from)
    END,
    reworded_at = (
        SELECT max(decided_at) FROM decisions d
        WHERE d.learning_id = learnings.learning_id AND action = 'edit' AND NOT undone
    );

-- The clauses that have been grouped, with their vectors. `keys` are hashes of each one's id and words.
CREATE TABLE grouped_clauses (
    transcript_id TEXT PRIMARY KEY REFERENCES transcripts (transcript_id) ON DELETE CASCADE,
    project TEXT NOT NULL,
    keys TEXT NOT NULL,
    vectors BLOB NOT NULL
);
CREATE INDEX grouped_clauses_by_project ON grouped_clauses (project);
