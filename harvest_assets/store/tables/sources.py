"""Files that never became a transcript."""

from datetime import datetime

from harvest_assets.store.schema import Column, Published, Table
from harvest_assets.store.tables.transcripts import AGENT, SOURCE_PATH

FILES_NOT_UNDERSTOOD = Table(
    "files_not_understood",
    "Those of each agent's ten newest files in which its reader could not tell the session. It never quotes content.",
    [
        AGENT,
        SOURCE_PATH,
        Column("modified_at", datetime, "When the file last changed."),
        Column("shape", str, "The keys and types of a record that was not understood."),
    ],
)
_SELECT = """
SELECT agent, path AS source_path, to_timestamp(mtime_ns // 1000000000) AS modified_at, shape
FROM ledger.files_not_understood ORDER BY ALL
"""
PUBLISHED = (Published(FILES_NOT_UNDERSTOOD, _SELECT),)
