"""Builds `harvest.duckdb` aside and swaps it in, so nobody ever writes the file that people read."""

import re
from collections.abc import Callable

from harvest_assets.store import lake
from harvest_assets.store.atomic import replacing
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.lake import LAKE_DAMAGED, Listing
from harvest_assets.store.lake_views import Database, create_deduplicated_views, kept_database, scratch_database
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.restoring import finish_swap
from harvest_assets.store.schema import Published, sql_text
from harvest_assets.store.tables import published_tables
from harvest_assets.store.tables.findings import LOOSE_SIGHTINGS
from harvest_assets.store.transfer import copy_ledger_tables


def publish(home: Home, listing: Listing | None = None, check: Callable[[Database], None] | None = None) -> None:
    """Publishes the tables.

    Only a run brings a new listing, and a `check` of the draft, which stops the swap by raising.

    With no listing, as after a decision, the lake files stay those of the last publication.
    """
    with home.publish_lock():
        finish_swap(home)  # Before the listing is read, since a restore deletes its files.
        earlier = lake.read_listing(home, lake.PUBLISHED, any_layout=True)
        listing = listing or earlier
        require_whole(home, listing)
        database = kept_database(home, listing) or scratch_database(home, memory_limit="1GB")
        with replacing(home.lineage) as draft, database as db:
            _copy_ledger(db, home)
            # Small blocks: with the default size, every tiny table takes a quarter of a megabyte.
            db.execute(f"ATTACH {sql_text(draft)} AS harvest (BLOCK_SIZE 16384); USE harvest")
            create_deduplicated_views(db, home, listing)
            db.execute("CREATE TABLE lake.publication AS SELECT $mark AS mark", {"mark": publication_mark(home)})
            db.execute(LOOSE_SIGHTINGS)
            for published in published_tables():
                _create(db, published)
            if check:
                check(db)
            db.execute("USE memory; DETACH harvest")
        if listing != earlier:
            lake.write_listing(home, lake.PREVIOUS, earlier)
            lake.write_listing(home, lake.PUBLISHED, listing)


def publication_mark(home: Home) -> str:
    """Differs once the store has moved, since views hold absolute paths, or an upgrade has changed the tables."""
    return stable_id(home.root, *((published.table.name, published.table.names) for published in published_tables()))


def require_whole(home: Home, listing: Listing) -> None:
    if not listing.is_whole(home):
        raise HarvestError(LAKE_DAMAGED)


def _create(db: Database, published: Published) -> None:
    table, select = published.table, published.table.typed(published.select)
    if published.joined_by:
        db.execute(f"CREATE TABLE lake.more_{table.name} AS {table.typed(published.joined_by)}")
        select += f" UNION ALL FROM lake.more_{table.name}"
    db.execute(f"CREATE {'VIEW' if published.view else 'TABLE'} main.{table.name} AS {select}")


def _copy_ledger(db: Database, home: Home) -> None:
    queries = " ".join([LOOSE_SIGHTINGS, *(f"{it.select} {it.joined_by}" for it in published_tables())])
    names = set(re.findall(r"\bledger\.(\w+)", queries))
    with open_ledger(home) as ledger:
        ledger.execute("BEGIN")  # One moment for all the tables.
        copy_ledger_tables(db, home, ledger, sorted(names))
