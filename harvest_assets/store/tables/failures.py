"""The failures that tool results show."""

from datetime import datetime

from harvest_assets.store.schema import Column, Published, Table
from harvest_assets.store.tables.transcripts import SESSION_ID, TRANSCRIPT_ID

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

LAKE = (FAILURES,)
PUBLISHED = (Published(FAILURES, "FROM lake.failures", view=True),)
