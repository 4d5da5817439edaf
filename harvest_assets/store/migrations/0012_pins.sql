-- Lessons that come first. No foreign key: the lesson's id may live on as an alias.
CREATE TABLE pins (learning_id TEXT PRIMARY KEY);

-- Rule files are now scoped by other files.
UPDATE exports SET due = 1;

-- In scripts that do not part their words by spaces, each character is indexed as a word, and sought in phrases.
-- The ranges are those of `deliver/recall/query.py`.
CREATE VIEW recall_texts AS
SELECT learning_id, replace(files, coalesce(project, ''), '') AS files, iif(text NOT GLOB '*' || spaceless || '*', text, (
    WITH RECURSIVE spaced (position, done) AS (
        SELECT 1, ''
        UNION ALL
        SELECT position + 1, done || iif(
            substr(text, position, 1) GLOB spaceless, ' ' || substr(text, position, 1) || ' ', substr(text, position, 1)
        ) FROM spaced WHERE position <= length(text)
    )
    SELECT done FROM spaced WHERE position = length(text) + 1
)) AS text
FROM learnings, (SELECT char(
    0x5b, 0xe00, 0x2d, 0xeff, 0x1000, 0x2d, 0x109f, 0x1780, 0x2d, 0x17ff, 0x3040, 0x2d, 0x30ff,
    0x3400, 0x2d, 0x9fff, 0xac00, 0x2d, 0xd7af, 0x5d
) AS spaceless);
DROP TRIGGER recall_adds;
CREATE TRIGGER recall_adds AFTER INSERT ON recall_numbers BEGIN
    INSERT INTO recall_words (rowid, text, files)
    SELECT new.number, text, files FROM recall_texts WHERE learning_id = new.learning_id;
END;
DELETE FROM recall_numbers;
INSERT INTO recall_numbers (learning_id) SELECT learning_id FROM learnings WHERE status = 'promoted';
