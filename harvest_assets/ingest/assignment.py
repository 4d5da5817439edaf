"""Gives a project to sessions whose agent recorded no working folder."""

from collections.abc import Sequence

from harvest_assets.ingest.project_list import KnownSession
from harvest_assets.ingest.session_ids import session_meant
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.ledger import Ledger, set_state, transaction
from harvest_assets.store.tracking import INTAKE_DUE


def find_session(sessions: Sequence[KnownSession], wanted: str) -> KnownSession:
    """By its id, or the start of it."""
    by_id = {session.session_id: session for session in sessions}
    return by_id[session_meant(wanted, by_id, "To list those with no project: harvest assign")]


def assign(ledger: Ledger, session: KnownSession, folder: str, whole_workspace: bool) -> None:
    """The ledger keeps it apart from the placements, which every run works out again."""
    if whole_workspace and not session.workspace:
        raise HarvestError(f"{session.agent} names no workspace for this session. Leave out --workspace.")
    key = session.workspace if whole_workspace else session.session_id
    with transaction(ledger):
        ledger.execute(
            "DELETE FROM assignments WHERE agent = ? AND session_or_workspace = ?", (session.agent, session.session_id)
        )
        ledger.execute("INSERT OR REPLACE INTO assignments VALUES (?, ?, ?)", (session.agent, key, folder))
        set_state(ledger, INTAKE_DUE, "a session was assigned to a project")
