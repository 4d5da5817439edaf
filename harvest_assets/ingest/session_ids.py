"""From a session or a project, as a person names it, to its transcripts."""

import sqlite3
from collections.abc import Collection

from harvest_assets.store.errors import HarvestError
from harvest_assets.store.file_paths import is_within
from harvest_assets.store.ledger import Ledger

_SHORTEST_PREFIX = 6


def session_meant(typed: str, known: Collection[str], advice: str) -> str:
    if typed in known:
        return typed
    matches = [key for key in known if len(typed) >= _SHORTEST_PREFIX and key.startswith(typed)]
    if len(matches) != 1:
        problem = f"{len(matches)} sessions start with" if matches else "There is no session"
        raise HarvestError(f"{problem} {typed}. {advice}")
    return matches[0]


def transcripts_of_session(ledger: Ledger, wanted: str) -> list[sqlite3.Row]:
    """A session's transcripts, by its id or the start of it, with the subagents that it spawned.

    One that is forgotten already has none.
    """
    rows = ledger.execute("SELECT session_id FROM transcripts UNION SELECT session_id FROM forgotten_sessions")
    known = {session_id for (session_id,) in rows}
    return _with_subagents(ledger, {session_meant(wanted, known, "See: harvest sessions")})


def transcripts_of_project(ledger: Ledger, project: str) -> list[sqlite3.Row]:
    rows = ledger.execute("SELECT session_id, cwd, own_project FROM transcripts")
    return _with_subagents(ledger, {key for key, *folders in rows if any(f and is_within(f, project) for f in folders)})


def _with_subagents(ledger: Ledger, sessions: set[str]) -> list[sqlite3.Row]:
    rows = ledger.execute("SELECT *, identity ->> 'parent_session_id' AS parent FROM transcripts").fetchall()
    while spawned := {row["session_id"] for row in rows if row["subagent"] and row["parent"] in sessions} - sessions:
        sessions = sessions | spawned
    return [row for row in rows if row["session_id"] in sessions]
