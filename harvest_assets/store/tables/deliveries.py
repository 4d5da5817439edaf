"""Which lessons reached an agent."""

from datetime import datetime

from harvest_assets.store.schema import Column, Published, Table

DELIVERIES = Table(
    "deliveries",
    "One row per lesson handed to an agent, and per stay of a lesson in an exported rule file or skill.",
    [
        Column("learning_id", str, "The lesson, under the id that it has now."),
        Column("project", str, "Where it was delivered. Null for an untracked folder, and for user-level files."),
        Column("channel", str, "A hook, such as `session-start` or `prompt`, or `mcp`, `rules` or `skill`."),
        Column("session_id", str, "The session that a hook gave it to. Null on other channels."),
        Column("target", str, "The exported file or folder that holds it."),
        Column("delivered_at", datetime, "When. An exported lesson counts from its first export there."),
        Column("withdrawn_at", datetime, "When it left that export. Null while it is there."),
    ],
)
GUARDS = Table(
    "guards",
    "One row per guarded command, as of the last run. A guard holds while its lesson is promoted.",
    [
        Column("learning_id", str, "The lesson."),
        Column("wrong_command", str, "What is stopped."),
        Column("right_command", str, "What is named in its place."),
    ],
)
EXPORTS = Table(
    "exports",
    "One row per export that is kept current.",
    [
        Column("kind", str, "`claude-rules`, `cursor-rules`, `block`, `skill`, `json`, `csv` or `vault`."),
        Column("path", str, "Its file or folder."),
        Column("project", str, "Whose lessons. Null is the user's scope for rules and skills, and all for the rest."),
        Column("max_tokens", int, "The cap of rules and skills."),
    ],
)

_DELIVERIES = """
SELECT d.* REPLACE (l.learning_id AS learning_id)
FROM ledger.deliveries d LEFT JOIN ledger.aliases a ON a.alias_id = d.learning_id
JOIN ledger.learnings l ON l.learning_id = coalesce(a.learning_id, d.learning_id)
ORDER BY delivered_at, l.learning_id
"""

_GUARDS = """
SELECT l.learning_id, wrong_command, right_command
FROM ledger.guards g LEFT JOIN ledger.aliases a ON a.alias_id = g.learning_id
JOIN ledger.learnings l ON l.learning_id = coalesce(a.learning_id, g.learning_id) ORDER BY ALL
"""

PUBLISHED = (Published(DELIVERIES, _DELIVERIES), Published(GUARDS, _GUARDS))
