"""From candidates to learnings: merging, conflicts, promotion and impact."""
