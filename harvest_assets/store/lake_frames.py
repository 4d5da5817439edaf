"""A listing's files as Polars frames, for the daily stages. On one day, starting a DuckDB query costs more than it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from harvest_assets.store.home import Home
from harvest_assets.store.lake import Listing
from harvest_assets.store.lake_writer import polars_schema
from harvest_assets.store.schema import Table
from harvest_assets.store.tables.transcripts import COPIES, TURNS

TURNS_AT_ONCE = 20_000  # Sorting a huge transcript at once takes too much memory.
_ORDER = ["transcript_id", "seq"]


@dataclass(frozen=True)
class TranscriptRows:
    """The rows of some transcripts in the files of a listing."""

    home: Home
    listing: Listing
    ids: Collection[str]

    def rows(self, table: Table) -> pl.LazyFrame:
        if not (paths := self.listing.paths(self.home, table.name)):
            return pl.LazyFrame(schema=polars_schema(table))
        files = pl.scan_parquet(paths, glob=False, hive_partitioning=False, schema=polars_schema(table))
        return files.filter(pl.col("transcript_id").is_in(list(self.ids)))

    def turns(self, columns: Sequence[str]) -> Iterator[pl.LazyFrame]:
        """By transcript, and then as they were said, a range at a time. Copies that the listing marks are left out."""
        turns = self.rows(TURNS)
        if self.listing.rows(COPIES.name):
            copies = self.rows(COPIES).select("transcript_id", turn_id="copy_id")
            turns = turns.join(copies, on=["transcript_id", "turn_id"], how="anti")
        if self.listing.rows(TURNS.name) <= TURNS_AT_ONCE:
            yield turns.sort(_ORDER).select(columns)
            return
        for places in turns.select(_ORDER).sort(_ORDER).collect().iter_slices(TURNS_AT_ONCE):
            # The bounds let Polars skip whole files.
            bounds = [pl.col(key.name).is_between(pl.lit(key.min()), pl.lit(key.max())) for key in places]
            yield turns.filter(bounds).join(places.lazy(), on=_ORDER, how="semi").sort(_ORDER).select(columns)
