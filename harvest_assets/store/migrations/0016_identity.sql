-- What each repository on this machine was when it was last seen. It outlives the folder.
CREATE TABLE repositories (
    folder TEXT PRIMARY KEY,
    remote TEXT,
    birthmark TEXT,  -- Of this one clone. A move keeps it.
    config_state TEXT NOT NULL,  -- While it stays, the remote is not read again.
    moved_to TEXT
);

-- The folders of each project that has several. Every run works them out again.
CREATE TABLE joined_folders (
    folder TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    reason TEXT NOT NULL,
    told INTEGER NOT NULL DEFAULT 0
);
-- Joins that the folders themselves no longer show, and the folders that the user keeps from being joined.
CREATE TABLE folder_links (folder TEXT NOT NULL, other TEXT NOT NULL, reason TEXT NOT NULL, PRIMARY KEY (folder, other));
CREATE TABLE parted_folders (folder TEXT PRIMARY KEY);

-- The folder that a lesson, an export or a research target was made for, so that it can go back there.
-- It holds while that row's project is `project`.
CREATE TABLE made_for (
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    folder TEXT NOT NULL,
    project TEXT NOT NULL,
    PRIMARY KEY (kind, key)
);

-- Those held in a folder before another repository took it, with the name that the earlier one goes by.
CREATE TABLE displaced_transcripts (transcript_id TEXT PRIMARY KEY, folder TEXT NOT NULL);

-- The project by path alone, which is what tracking and `forget` go by.
ALTER TABLE transcripts ADD COLUMN own_project TEXT;
UPDATE transcripts SET own_project = project;
