"""Digests that are due, and purging them on `forget`."""

from collections.abc import Iterator

from harvest_assets.deliver.digest import files
from harvest_assets.deliver.digest.due import NOTIFY_PROBLEM, due_days
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, get_state
from harvest_assets.work.chores import Removal, Waiting


def waiting(home: Home, ledger: Ledger) -> Iterator[Waiting]:
    # Not due for the sensor's job: the digest has a job and a schedule of its own.
    if days := due_days(home, ledger):
        yield Waiting(f"the digest of {', '.join(map(str, days))}, which the next run writes", due=False)
    if problem := get_state(ledger, NOTIFY_PROBLEM):
        yield Waiting(f"the last digest's notification failed. {problem}", due=False)


def before_removal(home: Home, ledger: Ledger, removal: Removal) -> None:
    if removal.project:
        files.drop_digests(home, ledger)  # They may list lessons that were added to it by hand, in no session.


def after_removal(home: Home, ledger: Ledger, removal: Removal) -> None:
    files.purge(home, ledger, removal.session_ids)
