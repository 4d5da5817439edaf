"""Research that waits, and purging it on `forget`."""

from collections.abc import Iterator

from harvest_assets.digest.files import drop_digests
from harvest_assets.research.queue import due_targets
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.lifecycle import Lifecycle, Redact, Removal, Waiting, nothing
from harvest_assets.store.phrases import counted


def waiting(home: Home, ledger: Ledger) -> Iterator[Waiting]:
    # Not due for the sensor's job: research has a job and a schedule of its own.
    if due := len(due_targets(ledger)):
        yield Waiting(f"{counted(due, 'term')} to research: harvest research run", due=False)
    if held := ledger.execute("SELECT count(*) FROM briefs WHERE status = 'quarantined'").fetchone()[0]:
        yield Waiting(f"{counted(held, 'brief')} to review: harvest research quarantine", due=False)


def before_removal(home: Home, ledger: Ledger, removal: Removal) -> None:
    from harvest_assets.research.purging import purge

    if purge(ledger, removal.session_ids, removal.project):
        drop_digests(home, ledger)  # They may name a purged term, in the brief of a session that stays.


def redact(home: Home, ledger: Ledger, hide: Redact) -> None:
    from harvest_assets.research.purging import redact_research

    redact_research(ledger)


def end_waits(ledger: Ledger, moment: str) -> None:
    ledger.execute("UPDATE research_targets SET due_at = ?1 WHERE finished_at > ?1 AND due_at > ?1", (moment,))
    ledger.execute("UPDATE research_targets SET started_at = ?1 WHERE started_at > ?1", (moment,))


LIFECYCLE = Lifecycle(
    waiting=waiting,
    before_removal=before_removal,
    after_removal=nothing,
    redact=redact,
    after_redaction=nothing,
    end_waits=end_waits,
)
