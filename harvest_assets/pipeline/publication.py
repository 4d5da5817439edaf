"""The last step of a run: checks and publishes the lineage, then tidies what it no longer needs."""

from harvest_assets.ingest.archive_damage import note_damage
from harvest_assets.pipeline.features import redact_again
from harvest_assets.pipeline.integrity import Audit
from harvest_assets.pipeline.removal import finish_removals
from harvest_assets.store import lake, progress
from harvest_assets.store.home import Home
from harvest_assets.store.lake_views import Database
from harvest_assets.store.ledger import open_ledger, transaction
from harvest_assets.store.publish import publish
from harvest_assets.store.tables import published_tables
from harvest_assets.store.tracking import PUBLISH_DUE
from harvest_assets.store.upkeep import sweep

_WHOLLY_UNREADABLE = "SELECT transcript_id FROM skipped_records WHERE problem = 'unreadable' AND line = 0"


def publish_run(home: Home, audit: Audit) -> dict[str, int]:
    """Returns the rows of each table but the lake's views, which would take long to count."""
    progress.report("Publishing")
    listing, rows, unreadable = lake.current_listing(home), dict[str, int](), set[str]()

    def check(draft: Database) -> None:
        audit.check_draft(draft, listing)
        audit.stop_if_failed()
        for name in (it.table.name for it in published_tables() if it.joined_by or not it.view):
            rows[name] = draft.execute(f"SELECT count(*) FROM {name}").fetchall()[0][0]
        # Parsing cannot note a damaged archive file itself, since it never opens the ledger.
        unreadable.update(key for (key,) in draft.execute(_WHOLLY_UNREADABLE).fetchall())

    with open_ledger(home) as ledger:
        # So that a backfilled transcript is mined again if the lake is ever lost.
        with transaction(ledger):
            waiting = {key for (key,) in ledger.execute("SELECT transcript_id FROM transcripts WHERE NOT mined")}
            ledger.executemany(
                "UPDATE transcripts SET mined = 1 WHERE transcript_id = ?",
                [(key,) for key in waiting & listing.fingerprints.keys()],
            )
        redact_again(home, ledger)  # A run from the UI may have left out the intake.
        publish(home, listing, check)
        finish_removals(home, ledger, listing)
        note_damage(home, ledger, suspects=unreadable)
        sweep(home)
        PUBLISH_DUE.set(ledger, None)
    return rows
