"""Works on the targets that are due."""

import sqlite3
from collections import Counter
from contextlib import closing

from harvest_assets.research import queue
from harvest_assets.research.passes import Pass
from harvest_assets.research.report import PassReport, passes_since
from harvest_assets.store import progress
from harvest_assets.store.clock import stamp
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, open_ledger
from harvest_assets.store.publish import publish
from harvest_assets.store.settings.research import ResearchSettings


def work(home: Home, limit: int | None, paid: bool, unattended: bool) -> Counter[str]:
    """The caller holds the run lock. Returns the counts of all its passes."""
    try:
        with open_ledger(home) as ledger:
            # A run may have stood in Dagster's queue while the schedule was switched off, or another did its work.
            if unattended and not queue.scheduled_work_is_due(home, ledger):
                return Counter()
            return _work(home, ledger, limit, paid, unattended)
    finally:
        publish(home)


def rehearse(home: Home, limit: int | None) -> list[PassReport]:
    """The same work, unpaid, on a copy of the ledger in memory."""
    started = stamp()
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as copy:
        with open_ledger(home) as ledger:
            ledger.backup(copy)
        copy.row_factory = sqlite3.Row
        _work(home, copy, limit, paid=False, unattended=False)
        return passes_since(copy, started)


def _work(home: Home, ledger: Ledger, limit: int | None, paid: bool, unattended: bool) -> Counter[str]:
    tally = Counter({"targets returned after a crash": queue.return_crashed(ledger)})
    targets = queue.due_targets(ledger, limit or ResearchSettings.load(home).limit, unattended)
    for target in progress.through("Researching", targets, len(targets)):
        if queue.take(ledger, target):
            tally += Pass(home, ledger, target, paid, unattended).run() + Counter(targets=1)
    return +tally
