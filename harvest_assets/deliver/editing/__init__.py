"""Edits files that belong to the user. Each removal is the exact inverse of its insertion."""
