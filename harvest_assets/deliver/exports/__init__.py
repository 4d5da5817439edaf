"""Lessons written to files, and kept current there."""
