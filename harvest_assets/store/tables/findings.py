"""What chunking and extraction give, as the lake holds it."""

from datetime import datetime

from harvest_assets.store.schema import Column, Published, Table
from harvest_assets.store.tables.transcripts import SESSION_ID, TRANSCRIPT_ID

CHUNKS = Table(
    "chunks",
    "One row per stretch of a transcript, cut at turns. Its bounds stay as the transcript grows.",
    [
        Column("chunk_id", str, "A hash of its transcript and its first own turn."),
        TRANSCRIPT_ID,
        SESSION_ID,
        Column("number", int, "Its place in the transcript, from 0."),
        Column("first_seq", int, "`turns.seq` of its first turn, the overlap included."),
        Column("own_seq", int, "`turns.seq` of its first turn past the overlap."),
        Column("last_seq", int, "`turns.seq` of its last turn."),
        Column("turns", int, "Its turns, the overlap included."),
        Column("human_turns", int, "Human turns past the overlap."),
        Column("tokens", int, "Estimated tokens of `text`."),
        Column("text", str, "Its turns, one after another, with tool output trimmed hard."),
    ],
)
CANDIDATE_ID = Column("candidate_id", str, "A hash of its anchor turn and its extractor.")
FOUND_CANDIDATES = Table(
    "candidates",
    "One row per finding in one session.",
    [
        CANDIDATE_ID,
        TRANSCRIPT_ID,
        SESSION_ID,
        Column("turn_id", str, "The turn of its first quote, which anchors it."),
        Column("ts", datetime, "When that was said."),
        Column("kind", str, "`rule`, `fix`, `decision`, `insight`, `takeaway`, `question`, `todo` or `hypothesis`."),
        Column("text", str, "The finding."),
        Column("category", str, "architecture, testing, performance, security, debugging, tooling or patterns."),
        Column(
            "origin", str, "`human` (you said it), `verified` (a result shows it), `tool` (an error) or `assistant`."
        ),
        Column("confidence", str, "`high`, `medium` or `low`."),
        Column("score", float, "From 0 to 1; higher is more surely a lesson."),
        Column("signals", list[str], "Which fired: repetition, correction, decision, frustration, standing_rule."),
        Column("standalone", bool, "The text is understood without its context."),
        Column("context", str, "What the agent had just said or done."),
        Column("files", list[str], "The files that it concerns."),
        Column("features", list[float], "The local ranker's inputs."),
        Column("extractor", str, "What found it."),
        Column("extractor_version", str, "That extractor's version."),
        Column("group_key", str, "Shared by the sightings of one model's rule, or of one recurring failure."),
        Column("joins", str, "The lesson that a model said it adds to."),
    ],
)
EVIDENCE = Table(
    "evidence",
    "One row per quote that a candidate rests on.",
    [
        CANDIDATE_ID,
        TRANSCRIPT_ID,
        Column("turn_id", str, "The turn quoted."),
        Column("quote", str, "A substring of that turn's text."),
    ],
)
EDGES = Table(
    "edges",
    "One row per link of the lineage.",
    [
        Column("src_type", str, "`learning`, `candidate`, `file`, …"),
        Column("src_id", str, "Its id. A file's id is its absolute path in the project's main checkout."),
        Column(
            "relation",
            str,
            "`derived_from`, `discussed_in`, `references`, `refines`, `conflicts_with`, `supersedes` or `links_to`.",
        ),
        Column("dst_type", str, "`learning`, `candidate`, `turn`, `session`, `file`, …"),
        Column("dst_id", str, "Its id."),
    ],
)

LAKE = (CHUNKS, FOUND_CANDIDATES, EVIDENCE, EDGES)
# The ledger alone holds loose sightings. During a run it may be ahead of the lake that a decision publishes.
# A lesson shows a turn once, though several of its clauses, and a strict finding too, may be sightings.
LOOSE_SIGHTINGS = """
FROM (
    SELECT m.* FROM ledger.members m JOIN ledger.learnings USING (learning_id)
    WHERE NOT retired AND transcript_id IN (SELECT transcript_id FROM lake.raw_transcripts)
    QUALIFY loose AND (candidate_id = text_from OR 1 = row_number() OVER (
        PARTITION BY learning_id, turn_id ORDER BY loose, candidate_id != text_from, weight DESC, candidate_id
    ))
)
"""
PUBLISHED = (
    Published(CHUNKS, "FROM lake.chunks", view=True),
    Published(EVIDENCE, "FROM lake.evidence", view=True, joined_by=f"{LOOSE_SIGHTINGS} ORDER BY candidate_id"),
)
