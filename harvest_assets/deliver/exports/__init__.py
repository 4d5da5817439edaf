"""Lessons written to files, and kept current there."""

RULES_TOKENS = 1500  # As much as a session starts with.
SKILL_TOKENS = 4000  # A skill is loaded only when it is wanted, so it may be longer.
