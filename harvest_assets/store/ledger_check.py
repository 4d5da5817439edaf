"""Reads a whole ledger for damage. SQLite keeps no checksums, so its own check passes a garbled name or value."""

import json
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from datetime import datetime

from harvest_assets.store.ledger import MIGRATIONS, Ledger
from harvest_assets.store.ledger_damage import damage_in, is_out_of_reach

_JSON_COLUMNS = {"identity", "files", "folders", "spans", "scan", "earlier", "new_events", "entities"}
_JSON_STATES = ("daemon_activity", "damaged_archive", "model_outage", "model_pause ")
_TIME_COLUMNS = {"ts", "day", "first_seen", "last_seen"}  # Besides those that end in `_at`.
_TABLES = "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' AND name NOT GLOB 'sqlite_*'"


def find_damage(ledger: Ledger) -> str | None:
    """What is wrong, in a phrase. A ledger that cannot be reached raises."""
    try:
        if verdict := damage_in(ledger):
            return verdict
        expected = _columns_at(ledger.execute("PRAGMA user_version").fetchone()[0])
        for table, columns in expected.items():
            if missing := columns - _columns_of(ledger, table):
                return f"its table {table} lacks the column {min(missing)}"
        return garbled_value(ledger, expected)
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        if is_out_of_reach(error):
            raise
        return str(error)


def garbled_value(ledger: Ledger, tables: Iterable[str]) -> str | None:
    for table in tables:
        rows = ledger.execute(f"SELECT * FROM main.{table}")
        names = [column[0] for column in rows.description]
        try:
            for row in rows:
                if column := garbled_column(dict(zip(names, row, strict=True))):
                    return f"a value of {table}.{column} is garbled"
        except sqlite3.OperationalError as error:
            if is_out_of_reach(error):
                raise
            return f"a value of {table} is garbled"  # The error would quote it.
    return None


def garbled_column(row: dict[str, object]) -> str | None:
    for column, value in row.items():
        if value is None or value == "":
            continue
        try:
            if column in _JSON_COLUMNS or (column == "value" and str(row.get("key")).startswith(_JSON_STATES)):
                parsed = json.loads(value)  # type: ignore[arg-type]
                if column == "identity" and "session_id" not in parsed:
                    return column
            elif column in _TIME_COLUMNS or column.endswith("_at"):
                datetime.fromisoformat(value)  # type: ignore[arg-type]
        except (ValueError, TypeError):
            return column
    return None


def _columns_at(version: int) -> dict[str, set[str]]:
    with closing(sqlite3.connect(":memory:")) as model:
        for number, path in MIGRATIONS.items():
            if number <= version:
                model.executescript(path.read_text("utf-8"))
        return {table: _columns_of(model, table) for (table,) in model.execute(_TABLES).fetchall()}


def _columns_of(ledger: Ledger, table: str) -> set[str]:
    return {name for (name,) in ledger.execute("SELECT name FROM pragma_table_xinfo(?, 'main')", (table,))}
