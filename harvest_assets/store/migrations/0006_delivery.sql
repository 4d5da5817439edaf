-- A lesson that reached an agent. One in an exported file has a `target`, and holds until it is withdrawn.
CREATE TABLE deliveries (
    learning_id TEXT NOT NULL,  -- No foreign key: the id may live on as an alias.
    project TEXT,
    channel TEXT NOT NULL,
    session_id TEXT,
    target TEXT,
    delivered_at TEXT NOT NULL,
    withdrawn_at TEXT
);
CREATE UNIQUE INDEX deliveries_once ON deliveries (learning_id, delivered_at, channel, coalesce(session_id, target, ''));
CREATE INDEX deliveries_by_session ON deliveries (session_id);
CREATE INDEX deliveries_by_target ON deliveries (target);

-- Agents' settings that hold an entry of Harvest's. The two lists are JSON, and name what was made to hold it.
CREATE TABLE connected_files (
    path TEXT PRIMARY KEY,
    agent TEXT NOT NULL,
    role TEXT NOT NULL,
    created TEXT NOT NULL,
    folders TEXT NOT NULL
);

CREATE TABLE exports (
    path TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    project TEXT,
    max_tokens INTEGER,
    set_up_for TEXT,
    folders TEXT NOT NULL DEFAULT '[]',  -- Those that Harvest made.
    due INTEGER NOT NULL DEFAULT 0,  -- 1 after a decision, and 2 during a refresh.
    problem TEXT
);
CREATE TABLE exported_files (
    export TEXT NOT NULL REFERENCES exports (path) ON DELETE CASCADE,
    key TEXT NOT NULL,
    path TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    PRIMARY KEY (export, key)
);
CREATE TRIGGER exports_follow_decisions AFTER INSERT ON decisions BEGIN
    UPDATE exports SET due = 1 WHERE due != 1;
END;
CREATE TRIGGER exports_follow_members AFTER INSERT ON members BEGIN
    UPDATE exports SET due = 1 WHERE due != 1;
END;

-- The words of the promoted learnings. They are numbered apart, because VACUUM may renumber `learnings`.
CREATE TABLE recall_numbers (number INTEGER PRIMARY KEY, learning_id TEXT NOT NULL UNIQUE);
CREATE VIRTUAL TABLE recall_words USING fts5(text, files, tokenize = 'porter unicode61 remove_diacritics 2');
CREATE TRIGGER recall_adds AFTER INSERT ON recall_numbers BEGIN
    INSERT INTO recall_words (rowid, text, files)
    SELECT new.number, text, replace(files, coalesce(project, ''), '') FROM learnings WHERE learning_id = new.learning_id;
END;
CREATE TRIGGER recall_drops AFTER DELETE ON recall_numbers BEGIN
    DELETE FROM recall_words WHERE rowid = old.number;
END;
CREATE TRIGGER recall_follows_inserts AFTER INSERT ON learnings WHEN new.status = 'promoted' BEGIN
    INSERT INTO recall_numbers (learning_id) VALUES (new.learning_id);
END;
CREATE TRIGGER recall_follows_updates AFTER UPDATE ON learnings
WHEN (old.status, old.text, old.files, old.project) IS NOT (new.status, new.text, new.files, new.project) BEGIN
    DELETE FROM recall_numbers WHERE learning_id = old.learning_id;
    INSERT INTO recall_numbers (learning_id) SELECT new.learning_id WHERE new.status = 'promoted';
END;
CREATE TRIGGER recall_follows_deletes AFTER DELETE ON learnings BEGIN
    DELETE FROM recall_numbers WHERE learning_id = old.learning_id;
END;
INSERT INTO recall_numbers (learning_id) SELECT learning_id FROM learnings WHERE status = 'promoted';
