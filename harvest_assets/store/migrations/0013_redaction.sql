-- The redaction rules changed. Mined days are due by their fingerprints, but a store may hold only lessons or briefs.
INSERT OR IGNORE INTO state
SELECT 'intake_due', 'stored text is not yet redacted by the new rules'
WHERE EXISTS (SELECT 1 FROM learnings) OR EXISTS (SELECT 1 FROM research_targets);
-- One mark now stands for those that each feature kept.
DELETE FROM state WHERE key GLOB '*_redacted_with';
