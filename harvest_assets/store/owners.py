"""The folder that owns each table of the ledger. Others may read a table, and change it by its owner's functions."""

OWNERS = {
    "store": ("state", "tracked", "folders", "made_for"),
    "ingest": (
        *("transcripts", "generations", "files", "assignments", "superseded_stand_ins"),
        *("repositories", "folder_links", "joined_folders", "parted_folders", "displaced_transcripts"),
    ),
    "models": ("model_calls", "model_cache", "model_cache_sessions", "model_batches", "model_batch_requests"),
    "curate": (
        *("learnings", "members", "aliases", "relations", "decisions", "dismissals"),
        *("grouped_clauses", "vectors", "verdicts"),
    ),
    "reading": ("packets", "packet_lines", "model_rules", "model_rule_lines", "reading_marks", "judged"),
    "digest": ("digest_days", "digest_sources", "routed_lessons"),
    "deliver": (
        *("deliveries", "exports", "exported_files", "connected_files"),
        *("guards", "pins", "recall_numbers", "recall_words"),
    ),
    "research": ("research_targets", "research_marks", "briefs", "brief_statements", "links"),
    "pipeline": ("removals",),
    "admin": ("forgotten_sessions", "forgotten_turns", "forgotten_projects"),
}
