"""Harvest: lessons with evidence, from coding-agent transcripts."""
