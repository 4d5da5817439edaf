"""The research queue and its briefs, as they are published."""

from datetime import datetime

from harvest_assets.store.schema import Column, Published, Table

TARGET_ID = Column("target_id", str, "The target: a hash of its term and project.")
BRIEF_ID = Column("brief_id", str, "The brief: a hash of its target, source and statements.")
TERM = Column("term", str, "What is researched.")
DESTINATION = Column("destination", str, "The folder of the vault that takes the term's page.")
CRITERIA = [
    Column("relevance", float, "From 0 to 10: how much it is about the term, and explains it."),
    Column("novelty", float, "From 0 to 10: how far it is from what was known."),
    Column("source_credibility", float, "From 0 to 10, by the kind of source."),
    Column("specificity", float, "From 0 to 10: names, numbers and code."),
    Column("actionability", float, "From 0 to 10: whether it says what to do, or when."),
    Column("recency", float, "From 0 to 10, halving every 180 days. 5 when the source has no date."),
]
RESEARCH_TARGETS = Table(
    "research_targets",
    "One row per term in the research queue.",
    [
        TARGET_ID,
        TERM,
        Column("project", str, "The project whose material is read. Null for all."),
        Column("domain", str, "The field in which the term is meant."),
        Column("category", str, "How quickly it changes: `fast`, `normal` or `settled`."),
        DESTINATION,
        Column("status", str, "`pending`, `in_progress`, `known` or `dropped`."),
        Column("priority", int, "Higher goes first."),
        Column("depth", int, "0 for a term of yours, and one more for each brief that led on from it."),
        Column("parent_target_id", str, "The target whose brief named it."),
        Column("private", bool, "The term came out of your transcripts or documents, so it is never sent to the web."),
        Column("created_at", datetime, "When it was queued."),
        Column("started_at", datetime, "When its last pass began."),
        Column("finished_at", datetime, "When its last whole pass ended."),
        Column("due_at", datetime, "When it is next due."),
        Column("interval_days", float, "Days between passes."),
        Column("passes", int, "Whole passes so far."),
        Column("tokens_spent", int, "Input and output tokens of all its model calls."),
        Column("problem", str, "Why its last pass did not finish."),
        Column("briefs", int, "Its ingested briefs."),
        Column("summary", str, "The executive summary of the one that explains it best."),
    ],
)
BRIEFS = Table(
    "briefs",
    "One row per source that said something new about a term. It is reference material, and never a lesson.",
    [
        BRIEF_ID,
        TARGET_ID,
        TERM,
        Column("project", str, "The project of its source, or else of its target."),
        DESTINATION,
        Column("status", str, "`ingested`, `quarantined`, or `discarded` by you."),
        Column("executive_summary", str, "Its best statement, or a model's summary."),
        Column("new_events", list[str], "What happened or changed. Empty without a model."),
        Column("main_takeaways", list[str], "Its statements. `brief_statements` has their citations."),
        Column("potential_consequences", list[str], "What may follow. Empty without a model."),
        Column("entities", list[str], "The things that it names."),
        Column("connections", list[str], "The terms and files to which it has a `links_to` edge."),
        Column("entities_left_out", int, "Unknown entities not queued, for the limit per brief or of depth."),
        Column("provider", str, "What found it: `archive`, `web`, …"),
        Column("source_kind", str, "`session`, `document`, `web`, …"),
        Column("source", str, "The session's id, the document's path or the page's URL."),
        Column("title", str, "The source's title."),
        Column("url", str, "The page, for a web source."),
        Column("turn_id", str, "The turn of its first statement, for a session."),
        Column("source_date", datetime, "When the source said it, if that is known."),
        Column("author", str, "Who said it: `you`, an agent or a site."),
        Column("score", float, "From 0 to 10: the weighted mean of the six criteria."),
        *CRITERIA,
        Column("created_at", datetime, "When it was stored."),
        Column("decided_at", datetime, "When you approved or discarded it."),
    ],
)
BRIEF_STATEMENTS = Table(
    "brief_statements",
    "One row per statement of a brief.",
    [
        BRIEF_ID,
        Column("position", int, "Its place in the brief, from 1."),
        Column("text", str, "The statement."),
        Column("change", str, "`new`, or that it `contradicts` or `adds` to a statement that is much like it."),
        Column("weight", float, "From 0 to 1: how well it explains the term."),
        Column("citation", str, "A URL, or a file and line."),
        Column("turn_id", str, "The turn that says it, for a session."),
    ],
)

_BRIEFS = """
WITH said AS (
    SELECT brief_id, list(text ORDER BY position) AS main_takeaways, arg_min(turn_id, position) AS turn_id
    FROM ledger.brief_statements GROUP BY brief_id
), linked AS (
    SELECT src_id AS brief_id, list_sort(list(coalesce(term, dst_id))) AS connections
    FROM ledger.links LEFT JOIN ledger.research_targets ON target_id = dst_id WHERE src_type = 'brief' GROUP BY src_id
)
SELECT b.* REPLACE (
        from_json(new_events, '["VARCHAR"]') AS new_events, from_json(entities, '["VARCHAR"]') AS entities,
        from_json(potential_consequences, '["VARCHAR"]') AS potential_consequences
    ),
    term, destination, coalesce(source_project, project) AS project, main_takeaways, turn_id,
    coalesce(connections, []) AS connections, if(source_kind = 'web', source, NULL) AS url
FROM ledger.briefs b JOIN ledger.research_targets USING (target_id) JOIN said USING (brief_id)
LEFT JOIN linked USING (brief_id) ORDER BY term, score DESC, brief_id
"""
_TARGETS = """
WITH ingested AS (
    SELECT target_id, count(*) AS briefs, first(executive_summary ORDER BY weight DESC, score DESC, brief_id) AS summary
    FROM main.briefs JOIN main.brief_statements USING (brief_id)
    WHERE status = 'ingested' AND position = 1 GROUP BY target_id
)
SELECT t.*, coalesce(briefs, 0) AS briefs, summary
FROM ledger.research_targets t LEFT JOIN ingested USING (target_id) ORDER BY created_at, target_id
"""

PUBLISHED = (
    Published(BRIEF_STATEMENTS, "FROM ledger.brief_statements ORDER BY brief_id, position"),
    Published(BRIEFS, _BRIEFS),
    Published(RESEARCH_TARGETS, _TARGETS),
)
