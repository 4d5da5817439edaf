"""DuckDB views on the files of a listing, and on copies of the ledger's tables."""

import glob
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import duckdb
import msgspec

from harvest_assets.store.home import Home
from harvest_assets.store.lake import Listing, current_listing, layout
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.schema import Table, sql_text
from harvest_assets.store.tables import lake_tables

Database = duckdb.DuckDBPyConnection
_MOST_THREADS = 4  # Each takes buffers that cannot spill, so dozens would not fit in the memory limit.
# Beside queries on a larger lake, opening it costs little, and closing it gives their memory back.
_SMALL_LAKE_BYTES = 16 * 2**20
_LEDGER_TYPES = {"TEXT": "VARCHAR", "INTEGER": "BIGINT", "REAL": "DOUBLE"}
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


class _KeptLake:
    """One database for many uses, one at a time. Only the views that differ from the last use are made again."""

    def __init__(self, closing: ExitStack) -> None:
        self.is_in_use = False
        self._closing = closing
        self._db: Database | None = None
        self._views: dict[str, str] = {}

    @contextmanager
    def use(self, home: Home, listing: Listing) -> Iterator[Database]:
        if self._db is None:
            self._db = self._closing.enter_context(scratch_database(home))
            self._db.execute("CREATE SCHEMA lake")
        self.is_in_use = True
        with self._db.cursor() as db:  # Temporary tables and `USE` end with it.
            db.execute("SET enable_progress_bar = false")
            for name, select in _deduplicated_selects(home, listing).items():
                if self._views.get(name) != select:
                    db.execute(f"CREATE OR REPLACE VIEW lake.{name} AS {select}")
                    self._views[name] = select
            yield db
        self._db.execute("DETACH DATABASE IF EXISTS ledger")
        self.is_in_use = False  # Not after an error, which may have left the database unusable.


_kept: ContextVar[_KeptLake | None] = ContextVar("kept_lake", default=None)


@contextmanager
def keeping_lake_open() -> Iterator[None]:
    """Keeps one DuckDB open for a run, whose steps would spend longer on starting DuckDB and making views than on a
    small lake's queries.
    """
    with ExitStack() as closing:
        closing.callback(_kept.reset, _kept.set(_KeptLake(closing)))
        yield


@contextmanager
def open_lake(home: Home, listing: Listing | None = None) -> Iterator[Database]:
    """The lake as `lake.<table>`, without the copies in forks. By default, what the next publication will hold."""
    listing, kept = listing or current_listing(home), _kept.get()
    is_small = sum(file.size for file in listing.all_files()) <= _SMALL_LAKE_BYTES
    if is_small and kept and not kept.is_in_use:
        with kept.use(home, listing) as db:
            yield db
    else:
        with scratch_database(home) as db:
            create_deduplicated_views(db, home, listing)
            yield db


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


def create_views(db: Database, home: Home, listing: Listing, tables: Iterable[Table], schema: str = "lake") -> None:
    """The files as they are, a fork's copies included."""
    db.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}")
    for table in tables:
        db.execute(f"CREATE VIEW {schema}.{table.name} AS {parquet_select(home, listing, table)}")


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


def copy_ledger_tables(db: Database, home: Home, ledger: Ledger, names: Iterable[str]) -> None:
    """Makes each available as `ledger.<name>`, without its BLOB columns.

    They travel as JSON lines: DuckDB's SQLite extension is a download, and binding rows one by one is slow.
    """
    db.execute("ATTACH IF NOT EXISTS ':memory:' AS ledger")
    encoder = msgspec.json.Encoder()
    with home.scratch() as scratch:
        for name in names:
            declared = ledger.execute("SELECT name, type FROM pragma_table_xinfo(?)", (name,))
            types = {column: _LEDGER_TYPES[kind] for column, kind in declared if kind != "BLOB"}
            columns = ", ".join(f'"{column}"' for column in types)
            rows = [dict(zip(types, row, strict=True)) for row in ledger.execute(f"SELECT {columns} FROM {name}")]
            definition = ", ".join(f'"{column}" {kind}' for column, kind in types.items())
            db.execute(f"CREATE OR REPLACE TABLE ledger.{name} ({definition})")
            if rows:
                path = Path(scratch, f"{name}.jsonl")
                path.write_bytes(encoder.encode_lines(rows))
                db.execute(f"COPY ledger.{name} FROM {sql_text(without_wildcards(path))} (FORMAT json)")


def without_wildcards(path: Path) -> str:
    """DuckDB globs every path, and a store's folder may be named `[old]`."""
    return glob.escape(str(path))
