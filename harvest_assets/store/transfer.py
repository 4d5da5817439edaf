"""Moves rows into DuckDB, from the ledger or from Python, and from DuckDB into the lake."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice, starmap
from pathlib import Path

import msgspec

from harvest_assets.store.home import Home
from harvest_assets.store.lake import Listing, add_file
from harvest_assets.store.lake_views import Database, without_wildcards
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.schema import Table, sql_text

_ROWS_AT_ONCE = 5000
_LEDGER_TYPES = {"TEXT": "VARCHAR", "INTEGER": "BIGINT", "REAL": "DOUBLE"}


def write_query(db: Database, home: Home, table: Table, prefix: str, select: str) -> Listing:
    """Puts the result of a query into the lake. It must be ordered, so that the same rows make the same file."""
    with home.scratch() as scratch:
        draft = Path(scratch, "rows.parquet")
        copy = f"COPY ({table.typed(select)}) TO {sql_text(draft)} (FORMAT parquet, COMPRESSION zstd)"
        ((rows,),) = db.execute(copy).fetchall()
        return Listing({table.name: [add_file(home, table.name, prefix, draft.read_bytes(), rows)] if rows else []})


def write_rows(db: Database, home: Home, table: Table, rows: Iterable[Sequence[object]]) -> Listing:
    """Puts rows into the lake, in order. This spares a run's own process the import of Polars, and its memory."""
    _load_rows(db, home, "given_rows", {column.name: column.sql_type for column in table.columns}, rows, "TEMP")
    return write_query(db, home, table, table.name, "FROM given_rows ORDER BY ALL")


def copy_ledger_tables(db: Database, home: Home, ledger: Ledger, names: Iterable[str]) -> None:
    """Makes each available as `ledger.<name>`, without its BLOB columns. DuckDB's SQLite extension is a download."""
    db.execute("ATTACH IF NOT EXISTS ':memory:' AS ledger")
    for name in names:
        declared = ledger.execute("SELECT name, type FROM pragma_table_xinfo(?)", (name,))
        types = {column: _LEDGER_TYPES[kind] for column, kind in declared if kind != "BLOB"}
        columns = ", ".join(f'"{column}"' for column in types)
        _load_rows(db, home, f"ledger.{name}", types, ledger.execute(f"SELECT {columns} FROM {name}"))


def _load_rows(
    db: Database, home: Home, name: str, types: Mapping[str, str], rows: Iterable[Sequence[object]], kind: str = ""
) -> None:
    """They travel as JSON lines, since binding rows one by one is slow."""
    definition = ", ".join(f'"{column}" {sql_type}' for column, sql_type in types.items())
    db.execute(f"CREATE OR REPLACE {kind} TABLE {name} ({definition})")
    objects = starmap(msgspec.defstruct("Row", types), rows)
    if not (some := list(islice(objects, _ROWS_AT_ONCE))):
        return
    with home.scratch() as scratch:
        with (path := Path(scratch, "rows.jsonl")).open("wb") as file:
            while some:
                file.write(msgspec.json.Encoder().encode_lines(some))
                some = list(islice(objects, _ROWS_AT_ONCE))
        db.execute(f"COPY {name} FROM {sql_text(without_wildcards(path))} (FORMAT json)")
