"""Deliveries and exports that wait for a run, and what `forget` takes from them and from guards and pins."""

from collections.abc import Iterator

from harvest_assets.deliver.deliveries import collect, unpublished
from harvest_assets.deliver.exports.obstacles import an_obstacle_changed
from harvest_assets.store.file_paths import is_within
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.lifecycle import Lifecycle, Redact, Removal, Waiting, nothing

# The index keeps the words of a deleted or changed lesson until it is built again.
_REBUILD_INDEX = "INSERT INTO recall_words (recall_words) VALUES ('rebuild')"
_FORGET_SESSIONS = "DELETE FROM deliveries WHERE session_id IN (SELECT session_id FROM forgotten_sessions)"
_FORGET_LESSONS = """
DELETE FROM deliveries WHERE learning_id NOT IN (SELECT learning_id FROM learnings UNION SELECT alias_id FROM aliases)
"""


def waiting(home: Home, ledger: Ledger) -> Iterator[Waiting]:
    if unpublished(home, ledger):
        yield Waiting("deliveries to publish")
    if ledger.execute("SELECT 1 FROM exports WHERE due").fetchone() or an_obstacle_changed(ledger):
        yield Waiting("exports to refresh")
    yield from (Waiting(problem, due=False) for problem in _problems(ledger))


def before_removal(home: Home, ledger: Ledger, removal: Removal) -> None:
    collect(home, ledger)
    make_exports_due(ledger)
    ledger.execute(_FORGET_SESSIONS)
    for (project,) in ledger.execute("SELECT DISTINCT project FROM deliveries WHERE project IS NOT NULL").fetchall():
        if removal.project and is_within(project, removal.project):
            ledger.execute("DELETE FROM deliveries WHERE project = ?", (project,))


def after_removal(home: Home, ledger: Ledger, removal: Removal) -> None:
    from harvest_assets.deliver.exports.upkeep import refresh_all
    from harvest_assets.deliver.guards import remove_orphaned_guards
    from harvest_assets.deliver.pins import remove_orphaned_pins

    ledger.execute(_FORGET_LESSONS)
    remove_orphaned_guards(ledger)
    remove_orphaned_pins(ledger)
    ledger.execute(_REBUILD_INDEX)
    # Now, and not later in the run: pages are named after sessions, and the ledger's log is about to be cleared.
    refresh_all(home, ledger)


def make_exports_due(ledger: Ledger) -> None:
    ledger.execute("UPDATE exports SET due = 1")


def _problems(ledger: Ledger) -> list[str]:
    rows = ledger.execute("SELECT path, problem FROM exports WHERE problem IS NOT NULL ORDER BY path")
    return [
        f"an export is out of date: {problem} To give it up: harvest export remove {path}" for path, problem in rows
    ]


def after_redaction(home: Home, ledger: Ledger, hide: Redact) -> None:
    ledger.execute(_REBUILD_INDEX)


LIFECYCLE = Lifecycle(
    waiting=waiting,
    before_removal=before_removal,
    after_removal=after_removal,
    redact=nothing,
    after_redaction=after_redaction,
)
