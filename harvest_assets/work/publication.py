"""The last step of a run: publishes the lineage, then tidies what it no longer needs."""

from harvest_assets.research.purging import redact_again
from harvest_assets.store import lake, progress
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger, set_state, transaction
from harvest_assets.store.lineage import read_lineage
from harvest_assets.store.publish import publish
from harvest_assets.store.settle import settle
from harvest_assets.store.upkeep import sweep
from harvest_assets.work.archive_damage import note_damage
from harvest_assets.work.intake import PUBLISH_DUE
from harvest_assets.work.removal import finish_removals

_WHOLLY_UNREADABLE = "SELECT transcript_id FROM skipped_records WHERE problem = 'unreadable' AND line = 0"


def publish_run(home: Home) -> lake.Listing:
    progress.report("Publishing")
    settle(home)
    listing = lake.current_listing(home)
    with open_ledger(home) as ledger:
        # So that a backfilled transcript is mined again if the lake is ever lost.
        with transaction(ledger):
            waiting = {key for (key,) in ledger.execute("SELECT transcript_id FROM transcripts WHERE NOT mined")}
            ledger.executemany(
                "UPDATE transcripts SET mined = 1 WHERE transcript_id = ?",
                [(key,) for key in waiting & listing.fingerprints.keys()],
            )
        redact_again(home, ledger)
        publish(home, listing)
        finish_removals(home, ledger, listing)
        note_damage(home, ledger, suspects=_unreadable_transcripts(home))
        sweep(home)
        set_state(ledger, PUBLISH_DUE, None)
    return listing


def _unreadable_transcripts(home: Home) -> set[str]:
    """Parsing cannot note a damaged archive file itself, since it never opens the ledger."""
    with read_lineage(home) as db:
        return {key for (key,) in db.execute(_WHOLLY_UNREADABLE).fetchall()}
