"""What the person typed, cut into the pieces that are grouped by subject."""

from datetime import datetime

from harvest_assets.store.schema import Column, Table
from harvest_assets.store.tables.transcripts import SESSION_ID, TRANSCRIPT_ID

CLAUSES = Table(
    "clauses",
    "One row per typed clause that is more than a bare chore.",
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

LAKE = (CLAUSES,)
