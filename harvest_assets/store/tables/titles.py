"""The titles that Harvest gives to sessions. They are published in `sessions.title`, where the agent gave none."""

from harvest_assets.store.schema import Column, Table
from harvest_assets.store.tables.transcripts import SESSION_ID

SESSION_TITLES = Table(
    "session_titles",
    "One row per session in which anything was said.",
    [SESSION_ID, Column("title", str, "The first thing in it that says what it is about.")],
)

LAKE = (SESSION_TITLES,)
