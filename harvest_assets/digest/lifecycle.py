"""Digests that are due, and purging them and what was routed from them on `forget`."""

import json
from collections.abc import Iterator

from harvest_assets.digest import files
from harvest_assets.digest.files import NOTIFY_PROBLEM, due_days
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.lifecycle import Lifecycle, Redact, Removal, Waiting, nothing

_ROUTED = "SELECT DISTINCT candidate_id FROM routed_lessons WHERE session_id IN (SELECT value FROM json_each(?))"


def waiting(home: Home, ledger: Ledger) -> Iterator[Waiting]:
    # No reason to mine: when no run does so anyway, the digest has a job and a schedule of its own.
    if days := due_days(home, ledger):
        yield Waiting(f"the digest of {', '.join(map(str, days))}, which the next run writes", due=False)
    if problem := NOTIFY_PROBLEM.get(ledger):
        yield Waiting(f"the last digest's notification failed. {problem}", due=False)


def before_removal(home: Home, ledger: Ledger, removal: Removal) -> None:
    from harvest_assets.curate.purging import purge_members

    routed = [key for (key,) in ledger.execute(_ROUTED, (json.dumps(list(removal.session_ids)),))]
    if routed:
        purge_members(ledger, routed)
        ledger.executemany("DELETE FROM routed_lessons WHERE candidate_id = ?", [(key,) for key in routed])
    if removal.project:
        files.drop_digests(home, ledger)  # They may list lessons that were added to it by hand, in no session.


def after_removal(home: Home, ledger: Ledger, removal: Removal) -> None:
    files.purge(home, ledger, removal.session_ids)


def after_redaction(home: Home, ledger: Ledger, hide: Redact) -> None:
    files.drop_digests(home, ledger)  # They may quote what a new rule hides.
    files.redact_drafts(home, hide)


LIFECYCLE = Lifecycle(
    waiting=waiting,
    before_removal=before_removal,
    after_removal=after_removal,
    redact=nothing,
    after_redaction=after_redaction,
)
