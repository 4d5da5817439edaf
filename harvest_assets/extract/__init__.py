"""From turns to candidates: chunking, extractors and the budget."""
