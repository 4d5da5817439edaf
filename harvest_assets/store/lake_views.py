"""DuckDB views on the files of a listing."""

import glob
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import duckdb

from harvest_assets.store.home import Home
from harvest_assets.store.lake import PUBLISHED, Listing, current_listing, layout, read_listing
from harvest_assets.store.schema import Table, sql_text
from harvest_assets.store.tables import lake_tables

Database = duckdb.DuckDBPyConnection
_MOST_THREADS = 4  # Each takes buffers that cannot spill, so dozens would not fit in the memory limit.
# Beside queries on a larger lake, opening it costs little, and closing it gives their memory back.
_SMALL_LAKE_BYTES = 32 * 2**20
_PLACEMENT = """
SELECT bit_xor(hash(session_id, project, checkout, cwd, started_at, headless, imported, subagent)) FROM lake.sessions
"""
# The column by which each table's rows are recognized as a fork's copies.
_COPY_COLUMNS = {
    "turns": "turn_id",
    "tool_calls": "turn_id",
    "file_mentions": "turn_id",
    "candidates": "turn_id",
    "clauses": "turn_id",
    "failures": "turn_id",
    "token_usage": "usage_id",
}


def connect(**config: str) -> Database:
    """An in-memory database that works in UTC and downloads nothing."""
    db = duckdb.connect(config={"autoinstall_known_extensions": False, **config})
    db.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    # A query on the lake opens a file for each day. Their footers are worth keeping, and their data is not.
    db.execute("SET GLOBAL parquet_metadata_cache = true; SET GLOBAL enable_external_file_cache = false")
    # By default it would hold on to hundreds of megabytes that it has finished with.
    db.execute("SET allocator_flush_threshold = '4MB'; SET allocator_bulk_deallocation_flush_threshold = '4MB'")
    return db


@contextmanager
def scratch_database(home: Home, memory_limit: str = "400MB") -> Iterator[Database]:
    """A database for work that may spill to disk: it spills inside the store, which is private."""
    threads = str(min(os.cpu_count() or 1, _MOST_THREADS))
    home.lake.mkdir(exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=".scratch-", dir=home.lake) as spill,
        connect(temp_directory=spill, memory_limit=memory_limit, threads=threads) as db,
    ):
        yield db


class _KeptDatabase:
    """One database for many uses, one at a time."""

    def __init__(self, closing: ExitStack) -> None:
        self.is_in_use = False
        self.views: dict[str, str] = {}  # Those of `memory.lake`. Only the ones that differ are made again.
        self._closing = closing
        self._db: Database | None = None

    @contextmanager
    def use(self, home: Home) -> Iterator[Database]:
        if self._db is None:
            self._db = self._closing.enter_context(scratch_database(home))
            self._db.execute("CREATE SCHEMA lake")
        self.is_in_use = True
        with self._db.cursor() as db:  # Temporary tables, variables and `USE` end with it.
            db.execute("SET enable_progress_bar = false")
            yield db
        self._db.execute("DETACH DATABASE IF EXISTS ledger; DETACH DATABASE IF EXISTS harvest")
        self.is_in_use = False  # Not after an error, which may have left the database unusable.


_kept: ContextVar[_KeptDatabase | None] = ContextVar("kept_lake", default=None)


@contextmanager
def keeping_lake_open() -> Iterator[None]:
    """Keeps one DuckDB open for a run, whose steps would spend longer on starting DuckDB and making views than on a
    small lake's queries.
    """
    with ExitStack() as closing:
        closing.callback(_kept.reset, _kept.set(_KeptDatabase(closing)))
        yield


@contextmanager
def open_lake(home: Home, listing: Listing | None = None) -> Iterator[Database]:
    """The lake as `lake.<table>`, without the copies in forks. By default, what the next publication will hold."""
    listing = listing or current_listing(home)
    if kept := _kept_for(listing):
        with kept.use(home) as db:
            for name, select in _deduplicated_selects(home, listing).items():
                if kept.views.get(name) != select:
                    db.execute(f"CREATE OR REPLACE VIEW lake.{name} AS {select}")
                    kept.views[name] = select
            yield db
    else:
        with scratch_database(home) as db:
            create_deduplicated_views(db, home, listing)
            yield db


def kept_database(home: Home, listing: Listing | None = None) -> AbstractContextManager[Database] | None:
    """The database that a run keeps open, to attach `harvest` to. By default, for the published files."""
    kept = _kept.get() and _kept_for(listing or read_listing(home, PUBLISHED))
    return kept.use(home) if kept else None


def _kept_for(listing: Listing) -> _KeptDatabase | None:
    is_small = sum(file.size for file in listing.all_files()) <= _SMALL_LAKE_BYTES
    return kept if is_small and (kept := _kept.get()) and not kept.is_in_use else None


def placement_mark(db: Database) -> str:
    """Changes when a session comes, goes or moves, and not when it only grows."""
    return str(db.execute(_PLACEMENT).fetchall())


def stream_rows(db: Database, query: str, parameters: Mapping[str, object] | None = None) -> Iterator[tuple[Any, ...]]:
    """Another query on `db` would silently discard the rows not yet read."""
    result = db.execute(query, dict(parameters or {}))
    while rows := result.fetchmany(2048):
        yield from rows


def parquet_select(home: Home, listing: Listing, table: Table) -> str:
    folder = without_wildcards(home.lake)
    paths = ", ".join(sql_text(f"{folder}/{file.name}") for file in listing.files.get(table.name, ()))
    if not paths:
        return table.empty()
    select = f"SELECT * FROM read_parquet([{paths}], hive_partitioning = false)"
    # After an upgrade, the old files serve until a run has rebuilt them, with nulls in the new columns.
    return select if listing.layout in ("", layout()) else f"{table.empty()} UNION ALL BY NAME {select}"


def create_deduplicated_views(db: Database, home: Home, listing: Listing) -> None:
    db.execute("CREATE SCHEMA lake")
    for name, select in _deduplicated_selects(home, listing).items():
        db.execute(f"CREATE VIEW lake.{name} AS {select}")


def _deduplicated_selects(home: Home, listing: Listing) -> dict[str, str]:
    selects = {table.name: parquet_select(home, listing, table) for table in lake_tables()}
    if listing.rows("copies"):
        for name, column in _COPY_COLUMNS.items():
            selects[name] = (
                f"SELECT t.* FROM ({selects[name]}) t ANTI JOIN ({selects['copies']}) c "
                f"ON c.transcript_id = t.transcript_id AND c.copy_id = t.{column}"
            )
        selects["evidence"] = (
            f"SELECT e.* FROM ({selects['evidence']}) e "
            f"SEMI JOIN ({selects['candidates']}) USING (candidate_id, transcript_id)"
        )
    return selects


def without_wildcards(path: Path) -> str:
    """DuckDB globs every path, and a store's folder may be named `[old]`."""
    return glob.escape(str(path))
