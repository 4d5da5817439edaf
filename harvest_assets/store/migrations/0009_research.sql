CREATE TABLE research_targets (
    target_id TEXT PRIMARY KEY,
    term TEXT NOT NULL,
    term_key TEXT NOT NULL,  -- The term without its case and spacing.
    project TEXT,
    domain TEXT,
    category TEXT NOT NULL,
    destination TEXT NOT NULL,
    priority INTEGER NOT NULL,
    status TEXT NOT NULL,
    depth INTEGER NOT NULL,
    parent_target_id TEXT REFERENCES research_targets (target_id) ON DELETE SET NULL,
    -- The term is that brief's text, so it goes when the brief is forgotten.
    found_in TEXT REFERENCES briefs (brief_id) ON DELETE CASCADE,
    private INTEGER NOT NULL,  -- The term came out of the user's own material, and never leaves the machine.
    created_at TEXT NOT NULL,
    started_at TEXT,
    finished_at TEXT,
    due_at TEXT,
    interval_days REAL,
    passes INTEGER NOT NULL DEFAULT 0,
    tokens_spent INTEGER NOT NULL DEFAULT 0,
    problem TEXT,
    tally TEXT  -- What its last pass did and left out: a JSON object of counts.
);
CREATE INDEX research_targets_by_term ON research_targets (term_key);
CREATE INDEX research_targets_by_parent ON research_targets (parent_target_id);
CREATE INDEX research_targets_by_brief ON research_targets (found_in);

CREATE TABLE briefs (
    brief_id TEXT PRIMARY KEY,
    target_id TEXT NOT NULL REFERENCES research_targets (target_id) ON DELETE CASCADE,
    status TEXT NOT NULL,
    provider TEXT NOT NULL,
    private INTEGER NOT NULL,
    source_kind TEXT NOT NULL,
    source TEXT NOT NULL,
    title TEXT,
    source_project TEXT,
    source_date TEXT,
    author TEXT,
    executive_summary TEXT NOT NULL,
    new_events TEXT NOT NULL,  -- JSON arrays, as are the next two.
    potential_consequences TEXT NOT NULL,
    entities TEXT NOT NULL,
    entities_left_out INTEGER NOT NULL DEFAULT 0,
    score REAL NOT NULL,
    relevance REAL NOT NULL,
    novelty REAL NOT NULL,
    source_credibility REAL NOT NULL,
    specificity REAL NOT NULL,
    actionability REAL NOT NULL,
    recency REAL NOT NULL,
    created_at TEXT NOT NULL,
    decided_at TEXT
);
CREATE INDEX briefs_by_target ON briefs (target_id);

CREATE TABLE brief_statements (
    brief_id TEXT NOT NULL REFERENCES briefs (brief_id) ON DELETE CASCADE,
    position INTEGER NOT NULL,
    text TEXT NOT NULL,
    change TEXT NOT NULL,
    weight REAL NOT NULL,
    citation TEXT NOT NULL,
    turn_id TEXT,
    PRIMARY KEY (brief_id, position)
);

-- Hashes of what a provider has weighed for a target, so that a later pass weighs only what came since.
CREATE TABLE research_marks (
    target_id TEXT NOT NULL REFERENCES research_targets (target_id) ON DELETE CASCADE,
    mark TEXT NOT NULL,
    PRIMARY KEY (target_id, mark)
) WITHOUT ROWID;

-- From a brief to the terms and files that it names. They are published as edges.
CREATE TABLE links (
    src_type TEXT NOT NULL,
    src_id TEXT NOT NULL,
    relation TEXT NOT NULL,
    dst_type TEXT NOT NULL,
    dst_id TEXT NOT NULL,
    PRIMARY KEY (src_id, src_type, relation, dst_type, dst_id)
);
CREATE INDEX links_by_dst ON links (dst_id);
CREATE TRIGGER links_go_with_their_brief AFTER DELETE ON briefs BEGIN
    DELETE FROM links WHERE src_type = 'brief' AND src_id = old.brief_id;
END;
CREATE TRIGGER links_go_with_their_target AFTER DELETE ON research_targets BEGIN
    DELETE FROM links WHERE dst_type = 'research_target' AND dst_id = old.target_id;
END;
CREATE TRIGGER exports_follow_new_briefs AFTER INSERT ON briefs BEGIN
    UPDATE exports SET due = 1 WHERE due != 1;
END;
CREATE TRIGGER exports_follow_decided_briefs AFTER UPDATE OF status ON briefs BEGIN
    UPDATE exports SET due = 1 WHERE due != 1;
END;
CREATE TRIGGER exports_follow_destinations AFTER UPDATE ON research_targets WHEN old.destination != new.destination BEGIN
    UPDATE exports SET due = 1 WHERE due != 1;
END;
