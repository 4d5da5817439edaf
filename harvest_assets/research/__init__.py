"""The queue of open questions, and the briefs that answer them."""
