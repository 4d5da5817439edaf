"""Has a model read the transcripts: cuts excerpts, sends them, and turns the answers into candidates."""
