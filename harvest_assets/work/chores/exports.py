"""Exports are due after a decision or a repair, and lose what is forgotten."""

from collections.abc import Iterator

from harvest_assets.deliver.exports.obstacles import an_obstacle_changed
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger
from harvest_assets.work.chores import Removal, Waiting


def waiting(home: Home, ledger: Ledger) -> Iterator[Waiting]:
    if ledger.execute("SELECT 1 FROM exports WHERE due").fetchone() or an_obstacle_changed(ledger):
        yield Waiting("exports to refresh")
    yield from (Waiting(problem, due=False) for problem in _problems(ledger))


def before_removal(home: Home, ledger: Ledger, removal: Removal) -> None:
    ledger.execute("UPDATE exports SET due = 1")


def after_removal(home: Home, ledger: Ledger, removal: Removal) -> None:
    """Now, and not later in the run: pages are named after sessions, and the ledger's log is about to be cleared."""
    from harvest_assets.deliver.exports.upkeep import refresh_all

    refresh_all(home, ledger)


def _problems(ledger: Ledger) -> list[str]:
    rows = ledger.execute("SELECT path, problem FROM exports WHERE problem IS NOT NULL ORDER BY path")
    return [
        f"an export is out of date: {problem} To give it up: harvest export remove {path}" for path, problem in rows
    ]
