-- The session whose words a suggested term is. It goes when that session is forgotten.
ALTER TABLE research_targets ADD COLUMN said_in TEXT;
