-- Enough to deliver a lesson without opening anything else. A null project means user scope; a lesson from a
-- session whose project is unknown has `unresolved:<session_id>`, which matches no folder.
CREATE TABLE learnings (
    learning_id TEXT PRIMARY KEY,
    project TEXT,
    status TEXT NOT NULL DEFAULT 'pending',
    status_by TEXT NOT NULL DEFAULT 'harvest',
    promoted_at TEXT,
    first_shown_at TEXT,
    sessions_at_expiry INTEGER,
    -- Summed up from the members.
    text TEXT NOT NULL DEFAULT '',
    text_from TEXT,
    kind TEXT,
    category TEXT,
    origin TEXT,
    confidence TEXT,
    score REAL NOT NULL DEFAULT 0,
    sessions INTEGER NOT NULL DEFAULT 0,
    first_seen TEXT,
    last_seen TEXT,
    files TEXT NOT NULL DEFAULT '[]',
    standalone INTEGER NOT NULL DEFAULT 0,
    personal INTEGER NOT NULL DEFAULT 0,
    stale INTEGER NOT NULL DEFAULT 0,
    earned TEXT,  -- Why its confidence is high.
    head TEXT,  -- The wording that others are compared with. Null when only an exact match may join.
    -- The person's choices.
    decided INTEGER NOT NULL DEFAULT 0,
    placed INTEGER NOT NULL DEFAULT 0,  -- They chose the scope, so it does not follow the sessions.
    approved_from TEXT,  -- The member whose words they promoted or edited.
    edited_text TEXT,
    -- What the models have checked.
    compared INTEGER NOT NULL DEFAULT 0,
    rules_checked TEXT,  -- The state of the project's rule files when `known_in` was set.
    known_in TEXT,
    known INTEGER AS (known_in IS NOT NULL)
);
CREATE INDEX learnings_by_status ON learnings (status, project);
CREATE INDEX learnings_to_compare ON learnings (learning_id) WHERE NOT compared;
-- So that the questions of every run do not read every learning.
CREATE INDEX learnings_worth_review ON learnings (status, project, rules_checked) WHERE confidence != 'low';
CREATE INDEX learnings_earned ON learnings (status, status_by) WHERE earned IS NOT NULL;
CREATE INDEX learnings_shown ON learnings (status, first_shown_at);
CREATE INDEX learnings_by_age ON learnings (stale, last_seen, sessions);

-- Each candidate that is a lesson, with its learning. Those that the person added have no transcript.
CREATE TABLE members (
    candidate_id TEXT PRIMARY KEY,
    learning_id TEXT NOT NULL REFERENCES learnings (learning_id) ON DELETE CASCADE,
    text TEXT NOT NULL,
    match_key TEXT NOT NULL,
    project TEXT,
    ts TEXT NOT NULL,
    kind TEXT NOT NULL,
    category TEXT NOT NULL,
    origin TEXT NOT NULL,
    confidence TEXT NOT NULL,
    score REAL NOT NULL,
    standalone INTEGER NOT NULL,
    attended INTEGER NOT NULL,
    extractor TEXT NOT NULL,
    extractor_version TEXT NOT NULL,
    transcript_id TEXT,
    session_id TEXT,
    turn_id TEXT,
    quote TEXT NOT NULL,
    files TEXT NOT NULL,
    features BLOB NOT NULL,
    fingerprint TEXT NOT NULL,
    proposed_by TEXT,
    tuned_score REAL,
    retired INTEGER NOT NULL  -- No extractor finds it any more, but a decision rests on it.
);
CREATE INDEX members_by_learning ON members (learning_id);
CREATE INDEX members_by_match_key ON members (match_key);
CREATE INDEX members_by_turn ON members (turn_id);
CREATE INDEX members_by_transcript ON members (transcript_id);

CREATE TABLE aliases (
    alias_id TEXT PRIMARY KEY,
    learning_id TEXT NOT NULL REFERENCES learnings (learning_id) ON DELETE CASCADE
);
CREATE INDEX aliases_by_learning ON aliases (learning_id);

-- `refines`, `conflicts_with` and `supersedes` are published as edges. `twin` joins one lesson's learnings in two
-- projects, `resembles` two that are close but were judged distinct, and `apart` two that the person said differ.
CREATE TABLE relations (
    src_id TEXT NOT NULL REFERENCES learnings (learning_id) ON DELETE CASCADE,
    relation TEXT NOT NULL,
    dst_id TEXT NOT NULL REFERENCES learnings (learning_id) ON DELETE CASCADE,
    PRIMARY KEY (src_id, relation, dst_id)
);
CREATE INDEX relations_by_dst ON relations (dst_id);

-- One row per learning that a decision touched. `earlier` holds what undoing it restores.
CREATE TABLE decisions (
    decision_id INTEGER NOT NULL,
    learning_id TEXT NOT NULL REFERENCES learnings (learning_id) ON DELETE CASCADE,
    action TEXT NOT NULL,
    actor TEXT NOT NULL,
    reason TEXT,
    decided_at TEXT NOT NULL,
    earlier BLOB NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (decision_id, learning_id)
);
CREATE INDEX decisions_by_learning ON decisions (learning_id);

-- What the local models said, by the hash of the text.
CREATE TABLE vectors (text_id TEXT NOT NULL, model TEXT NOT NULL, vector BLOB NOT NULL, PRIMARY KEY (text_id, model));
CREATE TABLE verdicts (
    first_id TEXT NOT NULL,
    second_id TEXT NOT NULL,
    judge TEXT NOT NULL,
    relation TEXT NOT NULL,
    probability REAL NOT NULL,
    specific INTEGER,
    PRIMARY KEY (first_id, second_id, judge)
) WITHOUT ROWID;
