"""What the daily stages share: only changed transcripts are redone, and the others' rows are carried over."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

from harvest_assets.ingest.manifest import Entry, Manifest
from harvest_assets.store import lake
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.lake import Listing
from harvest_assets.store.lake_views import Database, connect, create_views
from harvest_assets.store.lake_writer import ShelfWriter
from harvest_assets.store.schema import Table


@dataclass(frozen=True)
class Batch:
    """The transcripts of one day that a stage has to redo."""

    home: Home
    manifest: Manifest
    entries: list[Entry]
    upstream: Listing
    out: ShelfWriter

    @property
    def transcript_ids(self) -> list[str]:
        return [entry.transcript_id for entry in self.entries]

    @contextmanager
    def database(self, *tables: Table) -> Iterator[Database]:
        """The day's upstream tables as `lake.<table>`."""
        with _process_database(self.home).cursor() as db:
            db.execute("DROP SCHEMA IF EXISTS lake CASCADE")
            create_views(db, self.home, self.upstream, tables)
            yield db


@lru_cache(1)
def _process_database(home: Home) -> Database:
    """Starting DuckDB takes longer than most days do, so a process keeps one."""
    return connect(temp_directory=str(home.lake / f".scratch-{os.getpid()}"), threads="1", memory_limit="150MB")


@dataclass(frozen=True)
class Stage:
    name: str
    upstream: str
    tables: Sequence[Table]
    build: Callable[[Batch], None]

    def __call__(self, home: Home, manifest: Manifest) -> Listing:
        upstream = lake.read_listing(home, lake.day_listing(manifest.day, self.upstream))
        if not upstream.is_whole(home):
            raise HarvestError(f"The files of {self.upstream} for {manifest.day} are missing. Run: harvest run")
        entries = [entry for entry in manifest.entries if entry.transcript_id in upstream.fingerprints]
        wanted = {
            entry.transcript_id: upstream.fingerprints[entry.transcript_id]
            + manifest.recipe.marks(entry.agent)[self.name]
            for entry in entries
        }
        earlier = self._own_listing(home, manifest.day)
        if earlier.fingerprints == wanted:
            return Listing(upstream.files | earlier.files, wanted)
        kept = {key for key, fingerprint in wanted.items() if earlier.fingerprints.get(key) == fingerprint}
        out = ShelfWriter(home, manifest.day, self.tables)
        for table in self.tables if kept else ():
            out[table].carry_over(earlier.paths(home, table.name), kept)
        if changed := [entry for entry in entries if entry.transcript_id not in kept]:
            self.build(Batch(home, manifest, changed, upstream, out))
        return Listing(upstream.files | out.close().files, wanted)

    def _own_listing(self, home: Home, day: str) -> Listing:
        listing = lake.read_listing(home, lake.day_listing(day, self.name))
        listing.files = {table.name: listing.files.get(table.name, []) for table in self.tables}
        return listing if listing.is_sound(home) else Listing()
