"""Finds sessions by their words, and opens them at a turn."""
