"""Only a table's owner writes to it."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import harvest_assets
from harvest_assets.store.ledger import MIGRATIONS
from harvest_assets.store.owners import OWNERS

SOURCE = Path(harvest_assets.__file__).parent
OWNER_OF = {table: folder for folder, tables in OWNERS.items() for table in tables}
WRITE = re.compile(r"\b(?:INTO|UPDATE(?:\s+OR\s+\w+)?|DELETE\s+FROM)\s+(?:main\.)?(?!SET\b)(\{|\w+)")
COMPUTED = "{"  # A name that the code fills in.
# A restore copies rows between two ledgers.
COPIED = {
    *("transcripts", "files", "tracked", "exports", "exported_files", "connected_files"),
    *("digest_sources", "model_calls", COMPUTED),
}
EXCEPTIONS = {
    "admin/restore.py": COPIED,
    "curate/learnings.py": {COMPUTED},  # Its own tables.
    "ingest/repositories.py": {"exports", "exported_files", "deliveries"},  # In the transaction that notes a move.
    "search": {"transcripts"},  # In its own database.
}


def foreign_writes(path, text):
    allowed = {table for place, tables in EXCEPTIONS.items() if path.is_relative_to(place) for table in tables}
    written = {COMPUTED, *OWNER_OF}.intersection(WRITE.findall(text))
    return {table for table in written if OWNER_OF.get(table) != path.parts[0]} - allowed


def test_every_table_has_one_owner():
    with closing(sqlite3.connect(":memory:")) as ledger:
        ledger.executescript("".join(path.read_text() for path in MIGRATIONS.values()))
        listed = "SELECT name FROM pragma_table_list WHERE type IN ('table', 'virtual') AND name NOT GLOB 'sqlite_*'"
        tables = [name for (name,) in ledger.execute(listed)]
    assert sorted(tables) == sorted(table for owned in OWNERS.values() for table in owned)


def test_no_folder_writes_to_anothers_table():
    files = [path for path in SOURCE.rglob("*") if path.suffix in (".py", ".sql") and path not in MIGRATIONS.values()]
    found = {path: foreign_writes(path.relative_to(SOURCE), path.read_text()) for path in files}
    assert {path: tables for path, tables in found.items() if tables} == {}


@pytest.mark.parametrize("write", ["INSERT OR IGNORE INTO pins", "UPDATE OR IGNORE pins", "DELETE\nFROM main.pins"])
def test_each_kind_of_write_is_noticed(write):
    assert foreign_writes(Path("digest/page.py"), write) == {"pins"}
    assert foreign_writes(Path("deliver/pins.py"), write) == set()
