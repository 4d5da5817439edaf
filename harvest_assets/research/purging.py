"""Takes out of research whatever was forgotten, or should now be redacted."""

import json
from collections.abc import Collection

from harvest_assets.models.cache import purge_sessions
from harvest_assets.research.queue import cache_label, term_key
from harvest_assets.store.file_paths import is_within
from harvest_assets.store.ledger import Ledger

_HOLDINGS = """
SELECT target_id, count(brief_id) FROM research_targets LEFT JOIN briefs USING (target_id) GROUP BY target_id
"""
_OF_SESSIONS = (
    "DELETE FROM briefs WHERE source_kind = 'session' AND source IN (SELECT value FROM json_each(?))",
    "DELETE FROM research_targets WHERE said_in IN (SELECT value FROM json_each(?))",
)
_REDACTIONS = (
    "UPDATE brief_statements SET text = redact(text), citation = redact(citation)",
    """UPDATE briefs SET executive_summary = redact(executive_summary), title = redact(title), source = redact(source),
        author = redact(author), new_events = redact_each(new_events), entities = redact_each(entities),
        potential_consequences = redact_each(potential_consequences)""",
    """UPDATE research_targets SET term = redact(term), term_key = term_key(redact(term)), domain = redact(domain),
        problem = redact(problem)""",
)


def purge(ledger: Ledger, session_ids: Collection[str], project: str | None) -> bool:
    """Removes what came from these sessions, inside the caller's transaction.

    The targets that a purged brief had queued go too. Says whether any went.
    """
    before = set(map(tuple, ledger.execute(_HOLDINGS)))
    for statement in _OF_SESSIONS:
        ledger.execute(statement, (json.dumps(list(session_ids)),))
    if project:
        ledger.create_function("in_project", 1, lambda path: bool(path) and is_within(path, project))
        ledger.execute("DELETE FROM briefs WHERE in_project(source_project)")
        ledger.execute("DELETE FROM research_targets WHERE in_project(project)")
    after = set(map(tuple, ledger.execute(_HOLDINGS)))
    touched = [target_id for target_id, _ in before - after]
    if touched:  # What had lost out to a purged statement, under any term, gets another chance.
        ledger.execute("DELETE FROM research_marks")
    purge_sessions(ledger, list(map(cache_label, touched)))
    return len(after) < len(before)


def redact_research(ledger: Ledger) -> None:
    ledger.create_function("term_key", 1, term_key)
    for statement in _REDACTIONS:
        ledger.execute(statement)
    purge_sessions(ledger, [cache_label(target_id) for target_id, _ in ledger.execute(_HOLDINGS)])
