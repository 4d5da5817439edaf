"""Deliveries wait for a run to publish them, and go with their sessions."""

from collections.abc import Iterator

from harvest_assets.deliver.deliveries import collect, unpublished
from harvest_assets.store.file_paths import is_within
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger
from harvest_assets.work.chores import Removal, Waiting

_FORGET_SESSIONS = "DELETE FROM deliveries WHERE session_id IN (SELECT session_id FROM forgotten_sessions)"
_FORGET_LESSONS = """
DELETE FROM deliveries WHERE learning_id NOT IN (SELECT learning_id FROM learnings UNION SELECT alias_id FROM aliases)
"""


def waiting(home: Home, ledger: Ledger) -> Iterator[Waiting]:
    if unpublished(home, ledger):
        yield Waiting("deliveries to publish")


def before_removal(home: Home, ledger: Ledger, removal: Removal) -> None:
    collect(home, ledger)
    ledger.execute(_FORGET_SESSIONS)
    for (project,) in ledger.execute("SELECT DISTINCT project FROM deliveries WHERE project IS NOT NULL").fetchall():
        if removal.project and is_within(project, removal.project):
            ledger.execute("DELETE FROM deliveries WHERE project = ?", (project,))


def after_removal(home: Home, ledger: Ledger, removal: Removal) -> None:
    ledger.execute(_FORGET_LESSONS)
    # The index keeps the words of a deleted lesson until it is built again.
    ledger.execute("INSERT INTO recall_words (recall_words) VALUES ('rebuild')")
