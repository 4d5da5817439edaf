"""Learnings, their candidates, the decisions on them and their deliveries, as they are published."""

from datetime import datetime

from harvest_assets.store.schema import Column, Published, Table
from harvest_assets.store.tables.findings import EDGES, FOUND_CANDIDATES

# Which lessons reached an agent.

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


LEARNING_ID = Column("learning_id", str, "The learning. It keeps its id as it grows.")
CANDIDATES = Table(
    "candidates",
    "One row per finding in one session, and per lesson that was added by hand or proposed by an agent.",
    [
        *FOUND_CANDIDATES.columns,
        Column("learning_id", str, "Its learning. Null for a `question`, `todo` or `hypothesis`."),
        Column("proposed_by", str, "The agent that proposed it, if one did."),
        Column("reverses", bool, "It says the opposite of its lesson, and does not count among its sessions."),
    ],
)
LEARNINGS = Table(
    "learnings",
    "One row per lesson: the candidates that say the same thing, with one text, one status and one scope.",
    [
        LEARNING_ID,
        Column("project", str, "Null at user scope, and `unresolved:<session_id>` when the project is not known."),
        Column("text", str, "The lesson: its best candidate's words, or your edit."),
        Column("status", str, "`pending`, `promoted`, `rejected`, `expired` or `superseded`."),
        Column("status_by", str, "Who gave it that status: `harvest`, or the person."),
        Column("kind", str, "`rule`, `fix`, `decision`, `insight` or `takeaway`."),
        Column("category", str, "That of its best candidate."),
        Column("origin", str, "That of its best candidate."),
        Column("confidence", str, "`high`, `medium` or `low`, from all its evidence."),
        Column("earned", str, "Why its confidence is high."),
        Column("score", float, "From 0 to 1: its best score, tuned by your decisions and raised by recurrence."),
        Column("sessions", int, "Sessions in which it was found."),
        Column("first_seen", datetime, "When it was first said."),
        Column("last_seen", datetime, "When it was last said, by you if you ever did."),
        Column("files", list[str], "The files that it concerns."),
        Column("text_from", str, "The candidate that gave the text."),
        Column(
            "worded_by", str, "`you`, or the extractor whose model wrote the text. Null when it was found as it is."
        ),
        Column("reworded_at", datetime, "When you last reworded it."),
        Column("standalone", bool, "The text is understood without its context."),
        Column("stale", bool, "The project went on for a long time without it being said."),
        Column("known", bool, "The project's CLAUDE.md or AGENTS.md says it already."),
        Column("known_in", str, "The file and line that say it."),
        Column("conflicts", list[str], "Promoted or waiting learnings that contradict it."),
        Column(
            "contested", bool, "It is promoted, so is one that contradicts it, and you have not chosen between them."
        ),
        Column("also_in", list[str], "Other projects in which the same lesson was found."),
        Column("offer_user_scope", bool, "It recurs across projects, or its words say that it holds everywhere."),
        Column("first_shown_at", datetime, "When review first showed it."),
        Column("promoted_at", datetime, "When it was promoted."),
    ],
)
REVIEW_QUEUE = Table(
    "review_queue",
    "The learnings that wait for review, best first: contested, or pending and neither low, known nor stale.",
    [Column("position", int, "Its place in the queue, from 1."), *LEARNINGS.columns],
)
ALIASES = Table(
    "aliases",
    "One row per learning that was merged into another. Commands accept either id.",
    [Column("alias_id", str, "The id that it had."), LEARNING_ID],
)
DECISIONS = Table(
    "decisions",
    "One row per learning that a decision touched.",
    [
        Column("decision_id", int, "Rises with time. Rows that share it are undone together."),
        LEARNING_ID,
        Column(
            "action",
            str,
            "`promote`, `reject`, `edit`, `supersede`, `keep_both`, `merge`, `split`, `expire`, `revive`, `withdraw` "
            "or `undo`.",
        ),
        Column("actor", str, "Who decided. `harvest` is the tool itself."),
        Column("reason", str, "Why."),
        Column("decided_at", datetime, "When."),
        Column("undone", bool, "It was undone since."),
    ],
)

_CANDIDATES = """
SELECT c.*, m.learning_id, coalesce(m.reverses, 0) = 1 AS reverses
FROM lake.candidates c LEFT JOIN ledger.members m USING (candidate_id)
UNION ALL BY NAME
SELECT candidate_id, ts::TIMESTAMPTZ AS ts, kind, text, category, origin, confidence, score, true AS standalone,
    []::VARCHAR[] AS signals, '' AS context, []::VARCHAR[] AS files, []::DOUBLE[] AS features,
    extractor, extractor_version, learning_id, proposed_by, transcript_id, session_id, turn_id, group_key,
    coalesce(reverses, 0) = 1 AS reverses
FROM (FROM ledger.members WHERE transcript_id IS NULL UNION ALL FROM loose_sightings)
ORDER BY ts, candidate_id
"""
_LEARNINGS = """
WITH both_ways AS (FROM ledger.relations UNION SELECT dst_id, relation, src_id FROM ledger.relations),
related AS (
    SELECT src_id AS learning_id,
        list(dst_id ORDER BY dst_id) FILTER (
            relation = 'conflicts_with' AND (other.status = 'promoted' OR other.confidence != 'low')
        ) AS conflicts,
        bool_or(
            relation = 'conflicts_with' AND own.status = 'promoted' AND other.status = 'promoted'
            AND (src_id, dst_id) NOT IN (SELECT (src_id, dst_id) FROM both_ways WHERE relation = 'supersedes')
        ) AS contested,
        list(DISTINCT other.project ORDER BY other.project) FILTER (
            relation = 'twin' AND other.project != own.project AND other.project NOT LIKE 'unresolved:%'
        ) AS also_in
    FROM both_ways
    JOIN ledger.learnings own ON own.learning_id = src_id
    JOIN ledger.learnings other ON other.learning_id = dst_id
    WHERE other.status IN ('pending', 'promoted') AND own.status IN ('pending', 'promoted') GROUP BY src_id
)
SELECT l.* REPLACE (from_json(files, '["VARCHAR"]') AS files),
    coalesce(r.conflicts, []) AS conflicts,
    coalesce(r.contested, false) AS contested,
    coalesce(r.also_in, []) AS also_in,
    project IS NOT NULL AND (personal = 1 OR r.also_in IS NOT NULL) AS offer_user_scope
FROM ledger.learnings l LEFT JOIN related r USING (learning_id) WHERE status != 'merged' ORDER BY learning_id
"""
BEST_FIRST = """
stale, confidence = 'high' DESC, confidence = 'medium' DESC, standalone DESC, score DESC, last_seen DESC, learning_id
"""
_REVIEW_QUEUE = f"""
SELECT row_number() OVER (ORDER BY contested DESC, {BEST_FIRST}) AS position, * FROM main.learnings
WHERE contested OR status = 'pending' AND confidence != 'low' AND NOT known AND NOT stale ORDER BY position
"""
_LEDGER_EDGES = """
FROM ledger.links
UNION ALL SELECT 'learning', learning_id, 'derived_from', 'candidate', candidate_id
    FROM main.candidates WHERE learning_id IS NOT NULL
UNION ALL SELECT 'candidate', candidate_id, 'derived_from', 'turn', turn_id FROM loose_sightings
UNION ALL SELECT 'candidate', candidate_id, 'derived_from', 'session', session_id FROM loose_sightings
UNION ALL SELECT 'learning', src_id, relation, 'learning', dst_id
    FROM ledger.relations WHERE relation IN ('refines', 'conflicts_with', 'supersedes')
        AND src_id IN (SELECT learning_id FROM main.learnings) AND dst_id IN (SELECT learning_id FROM main.learnings)
"""


PUBLISHED = [
    Published(DELIVERIES, _DELIVERIES),
    Published(GUARDS, _GUARDS),
    Published(CANDIDATES, _CANDIDATES),
    Published(LEARNINGS, _LEARNINGS),
    Published(REVIEW_QUEUE, _REVIEW_QUEUE),
    Published(ALIASES, "FROM ledger.aliases ORDER BY alias_id"),
    Published(DECISIONS, "FROM ledger.decisions ORDER BY decision_id, learning_id"),
    Published(EDGES, "FROM lake.edges", view=True, joined_by=_LEDGER_EDGES),
]
