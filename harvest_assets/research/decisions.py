"""What the user decides: what to queue, and the verdict on a brief. Each is published when it returns."""

import sqlite3
from collections.abc import Iterable

from harvest_assets.research.connections import connect, known_files
from harvest_assets.research.queue import Added, add_target, enqueue, find_target, same_term
from harvest_assets.research.targets import Target, checked_destination, checked_phrase
from harvest_assets.store.clock import stamp
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, open_ledger, transaction
from harvest_assets.store.lineage import Row, read_lineage
from harvest_assets.store.publish import publish
from harvest_assets.store.settings.reading import RedactionSettings
from harvest_assets.store.settings.research import ResearchSettings

_NOTE_ORIGIN = "UPDATE research_targets SET said_in = ? WHERE target_id = ?"
_UNQUEUE_UNTOUCHED = "DELETE FROM research_targets WHERE found_in = ? AND status = 'pending' AND started_at IS NULL"


def queue_term(
    home: Home,
    term: str,
    project: str | None = None,
    domain: str | None = None,
    category: str | None = None,
    destination: str | None = None,
    priority: int | None = None,
    again: bool = False,
    dry_run: bool = False,
) -> Added:
    """Checks and redacts what was typed. For a term that is there already, it changes the options given."""
    redact = RedactionSettings.load(home).redactor().redact
    options = {
        "domain": None if domain is None else redact(checked_phrase(domain, "domain")),
        "destination": None if destination is None else checked_destination(destination),
        "category": category,
        "priority": priority,
    }
    with open_ledger(home) as ledger:
        added = add_target(ledger, redact(checked_phrase(term, "term")), project, again, dry_run, **options)
    if not dry_run:
        publish(home)
    return added


def queue_suggestions(home: Home, suggestions: Iterable[Row]) -> None:
    """They are transcript text, so none is sent to the web, and each goes when its session is forgotten."""
    with open_ledger(home) as ledger, transaction(ledger):
        for row in suggestions:
            if not same_term(ledger, row["term"], row["project"]):
                target_id = enqueue(ledger, Target(row["term"], row["project"], category="settled", private=True))
                ledger.execute(_NOTE_ORIGIN, (row["session_id"], target_id))
    publish(home)


def approve(home: Home, brief_id: str, seen: str | None = None) -> None:
    """Ingests a brief, and follows its entities. A discarded one may be approved too.

    `seen` is the status that the person saw. If it has another by now, nothing is done.
    """
    limit = ResearchSettings.load(home).entities_per_brief
    with open_ledger(home) as ledger:
        with read_lineage(home) as db:
            files = known_files(db, _brief(ledger, brief_id)["source_project"])
        with transaction(ledger):
            brief = _brief(ledger, brief_id, seen)
            if brief["status"] != "ingested":
                _decide(ledger, brief_id, "ingested")
                connect(ledger, files, find_target(ledger, brief["target_id"]), brief_id, limit)
    publish(home)


def discard(home: Home, brief_id: str, seen: str | None = None) -> None:
    """Its statements stay known, so that no later pass offers them again."""
    _set_aside(home, brief_id, "discarded", seen)


def quarantine(home: Home, brief_id: str, seen: str | None = None) -> None:
    """Takes back a verdict, so that the brief waits again."""
    _set_aside(home, brief_id, "quarantined", seen)


def _set_aside(home: Home, brief_id: str, status: str, seen: str | None) -> None:
    with open_ledger(home) as ledger, transaction(ledger):
        if _brief(ledger, brief_id, seen)["status"] != status:
            _decide(ledger, brief_id, status)
            ledger.execute("DELETE FROM links WHERE src_type = 'brief' AND src_id = ?", (brief_id,))
            ledger.execute(_UNQUEUE_UNTOUCHED, (brief_id,))
    publish(home)


def _decide(ledger: Ledger, brief_id: str, status: str) -> None:
    decided_at = None if status == "quarantined" else stamp()
    ledger.execute("UPDATE briefs SET status = ?, decided_at = ? WHERE brief_id = ?", (status, decided_at, brief_id))


def _brief(ledger: Ledger, brief_id: str, seen: str | None = None) -> sqlite3.Row:
    brief_id = brief_id.encode(errors="replace").decode()
    row: sqlite3.Row | None = ledger.execute("SELECT * FROM briefs WHERE brief_id = ?", (brief_id,)).fetchone()
    if not row:
        raise HarvestError(f"There is no brief {brief_id}. See: harvest research quarantine")
    if seen and seen != row["status"]:
        raise HarvestError(f"That brief has changed since you saw it. It is now {row['status']}.")
    return row
