"""Joins the finished days into one listing, and works out what crosses days: forks and sessions."""

from pathlib import Path

from harvest_assets.store import lake
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.lake import Listing
from harvest_assets.store.lake_views import Database, open_lake
from harvest_assets.store.ledger import Ledger, open_ledger
from harvest_assets.store.schema import Table
from harvest_assets.store.tables.transcripts import COPIES, SESSIONS
from harvest_assets.store.transfer import copy_ledger_tables, write_query

LAST_STAGE = "candidates"  # Its listing names the files of every earlier stage too, so a day is never half new.
_SQL = Path(__file__).parent / "sql"


def join_days(home: Home) -> Listing:
    """The work of the asset `sessions`. Cheap when no day and no project has changed."""
    listing = Listing()
    for name in lake.listing_names(home, lake.day_listing("*", LAST_STAGE)):
        if (day := lake.read_listing(home, name)).is_whole(home):
            listing.add(day)
            listing.fingerprints |= day.fingerprints
    with open_ledger(home) as ledger:
        placed = ledger.execute("SELECT transcript_id, project, checkout, unresolved FROM transcripts ORDER BY 1")
        listing.fingerprints[lake.ALL_DAYS] = stable_id(listing.files, listing.fingerprints, *map(tuple, placed))
        earlier = lake.read_listing(home, lake.ALL_DAYS)
        if earlier.fingerprints.get(lake.ALL_DAYS) == listing.fingerprints[lake.ALL_DAYS] and earlier.is_whole(home):
            return earlier
        with open_lake(home, listing) as db:  # With no copies marked yet, it shows the files as they are.
            listing.add(_derive(db, home, ledger, COPIES))
        with open_lake(home, listing) as db:
            listing.add(_derive(db, home, ledger, SESSIONS))
    lake.write_listing(home, lake.ALL_DAYS, listing)
    return listing


def _derive(db: Database, home: Home, ledger: Ledger, table: Table) -> Listing:
    copy_ledger_tables(db, home, ledger, ["transcripts"])
    return write_query(db, home, table, lake.ALL_DAYS, (_SQL / f"{table.name}.sql").read_text("utf-8"))
