"""What chunking and extraction give, as the lake holds it."""

from datetime import datetime

from harvest_assets.store.schema import Column, Published, Table
from harvest_assets.store.tables.transcripts import SESSION_ID, TRANSCRIPT_ID

# What the person typed, cut into the pieces that are grouped by subject.

CLAUSES = Table(
    "clauses",
    "One row per typed clause that is more than a routine request.",
    [
        Column("clause_id", str, "A hash of its turn and its place there."),
        TRANSCRIPT_ID,
        SESSION_ID,
        Column("turn_id", str, "The human turn."),
        Column("ts", datetime, "When it was said."),
        Column("start", int, "Where it starts in the turn's text."),
        Column("text", str, "A substring of the turn's text."),
        Column("score", float, "The ranker's score of its sentence."),
        Column("form", float, "From 0 to 1: how much it is worded like an instruction, whatever its subject."),
        Column("terms", str, "Its stems and pairs of stems, with spaces between them."),
    ],
)


# The failures that tool results show.

FAILURES = Table(
    "failures",
    "One row per tool call that shows an error, also behind a pipe. Red tests and empty searches have none.",
    [
        Column("turn_id", str, "The turn that made the call."),
        Column("result_turn_id", str, "The turn that holds the error."),
        TRANSCRIPT_ID,
        SESSION_ID,
        Column("ts", datetime, "When it was called."),
        Column("tool", str, "The agent's name for the tool."),
        Column("command", str, "The part of the command line that failed, for a shell."),
        Column("action", str, "What that does, such as `git add`, or else the tool."),
        Column("signature", str, "A hash of `kind` and `subject`: the same each time this error comes back."),
        Column("kind", str, "`missing-command`, `blocked`, `unformatted`, …, or `failure` for any other."),
        Column("subject", str, "What tells it from others of its kind."),
        Column("error_line", str, "A substring of the result's text."),
        Column("path", str, "The file that the error is about, or an empty string."),
        Column("hidden", bool, "The call's status was success."),
        Column(
            "remedy",
            str,
            "How the job got done soon after: `changed` (in another form), `moved` (from another folder), "
            "`prepared` (after another command), `edited` or `retried`. Null when nothing shows that it did.",
        ),
        Column("worked_next", str, "The changed or moved command, or the one that prepared the way."),
        Column("worked_turn_id", str, "The turn of the call that then worked."),
        Column("verified", bool, "That call did the same job. A `verified` candidate quotes the first such failure."),
        Column("fix", str, "The text of that candidate."),
    ],
)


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

# The ledger alone holds loose sightings. During a run it may be ahead of the lake that a decision publishes.
# A lesson shows a turn once, though several of its clauses, and a strict finding too, may be sightings.
LOOSE_SIGHTINGS = """
CREATE TEMP TABLE loose_sightings AS
SELECT m.* FROM ledger.members m JOIN ledger.learnings USING (learning_id)
WHERE NOT retired AND transcript_id IN (SELECT transcript_id FROM lake.raw_transcripts)
QUALIFY loose AND (candidate_id = text_from OR 1 = row_number() OVER (
    PARTITION BY learning_id, turn_id ORDER BY loose, candidate_id != text_from, weight DESC, candidate_id
))
"""


LAKE = [CLAUSES, FAILURES, CHUNKS, FOUND_CANDIDATES, EVIDENCE, EDGES]

PUBLISHED = [
    Published(FAILURES, "FROM lake.failures", view=True),
    Published(CHUNKS, "FROM lake.chunks", view=True),
    Published(EVIDENCE, "FROM lake.evidence", view=True, joined_by="FROM loose_sightings ORDER BY candidate_id"),
]
