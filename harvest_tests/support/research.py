"""Research passes without the asset graph around them, for tests that make many."""

from dataclasses import asdict

from harvest_assets.research.queue import passes_since
from harvest_assets.research.worker import work
from harvest_assets.store.clock import stamp
from harvest_assets.store.ledger import open_ledger


def one_pass(box):
    """On the first target that is due, reported as by `research run --json`."""
    started = stamp()
    work(box.home, limit=1, paid=True, unattended=False)
    with open_ledger(box.home) as ledger:
        (report,) = passes_since(ledger, started)
    return asdict(report)
