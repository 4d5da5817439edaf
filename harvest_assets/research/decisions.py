"""The user's verdict on a brief. Each is published when it returns."""

import sqlite3

from harvest_assets.research.connections import connect, known_files
from harvest_assets.research.queue import find_target
from harvest_assets.store.clock import stamp
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, open_ledger, transaction
from harvest_assets.store.lineage import read_lineage
from harvest_assets.store.publish import publish
from harvest_assets.store.settings.research import ResearchSettings

_UNQUEUE_UNTOUCHED = "DELETE FROM research_targets WHERE found_in = ? AND status = 'pending' AND started_at IS NULL"


def approve(home: Home, brief_id: str) -> None:
    """Ingests a brief, and follows its entities. A discarded one may be approved too."""
    limit = ResearchSettings.load(home).entities_per_brief
    with open_ledger(home) as ledger:
        with read_lineage(home) as db:
            files = known_files(db, _brief(ledger, brief_id)["source_project"])
        with transaction(ledger):
            brief = _brief(ledger, brief_id)
            if brief["status"] != "ingested":
                _decide(ledger, brief_id, "ingested")
                connect(ledger, files, find_target(ledger, brief["target_id"]), brief_id, limit)
    publish(home)


def discard(home: Home, brief_id: str) -> None:
    """Its statements stay known, so that no later pass offers them again."""
    with open_ledger(home) as ledger, transaction(ledger):
        if _brief(ledger, brief_id)["status"] != "discarded":
            _decide(ledger, brief_id, "discarded")
            ledger.execute("DELETE FROM links WHERE src_type = 'brief' AND src_id = ?", (brief_id,))
            ledger.execute(_UNQUEUE_UNTOUCHED, (brief_id,))
    publish(home)


def _decide(ledger: Ledger, brief_id: str, status: str) -> None:
    ledger.execute("UPDATE briefs SET status = ?, decided_at = ? WHERE brief_id = ?", (status, stamp(), brief_id))


def _brief(ledger: Ledger, brief_id: str) -> sqlite3.Row:
    brief_id = brief_id.encode(errors="replace").decode()
    row: sqlite3.Row | None = ledger.execute("SELECT * FROM briefs WHERE brief_id = ?", (brief_id,)).fetchone()
    if not row:
        raise HarvestError(f"There is no brief {brief_id}. See: harvest research quarantine")
    return row
