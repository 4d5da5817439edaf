"""The lake's bookkeeping. Parquet files never change; small JSON listings say which of them count."""

import hashlib
import os
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from harvest_assets.store.atomic import write_if_changed
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.tables import lake_tables

ALL_DAYS = "settled"  # Every finished day, with the copies in forks marked.
PUBLISHED = "published"  # What `harvest.duckdb` stands on.
PREVIOUS = "previous"  # The publication before it, which a reader may still have open.

LAKE_DAMAGED = (
    "A file of the lake is damaged or missing. Nothing is lost, and new decisions are kept. "
    "To rebuild it and see them: harvest run"
)


class LakeFile(NamedTuple):
    name: str  # Relative to the lake: `<table>/<prefix>-<hash of the content>.parquet`.
    size: int
    rows: int
    apart: bool = False  # It holds the rows that its table files apart.


@dataclass
class Listing:
    files: dict[str, list[LakeFile]] = field(default_factory=dict)  # By table.
    fingerprints: dict[str, str] = field(default_factory=dict)  # What each input was when these files were made.
    layout: str = ""

    def rows(self, table: str) -> int:
        return sum(file.rows for file in self.files.get(table, ()))

    def paths(self, home: Home, table: str) -> list[Path]:
        return [home.lake / file.name for file in self.files.get(table, ())]

    def mark(self, *tables: str) -> str:
        """Changes when a prompt does, the copies in forks, or a row of these tables: a file is named by its content."""
        prompts = [file for file in self.files.get("turns", ()) if file.apart]
        return stable_id(*prompts, *(self.files.get(table) for table in ("copies", *tables)))

    def all_files(self) -> list[LakeFile]:
        return [file for files in self.files.values() for file in files]

    def add(self, other: "Listing") -> None:
        for table, files in other.files.items():
            self.files.setdefault(table, []).extend(files)

    def is_whole(self, home: Home) -> bool:
        folder = str(home.lake)  # A run asks this of thousands of files, and Path objects would triple the time.
        try:
            return all(os.stat(f"{folder}/{file.name}").st_size == file.size for file in self.all_files())  # noqa: PTH116
        except FileNotFoundError:
            return False

    def is_sound(self, home: Home) -> bool:
        """Reads every file. Rows copied out of a damaged one would get a new name that hides the damage."""
        return self.is_whole(home) and all(matches_name(home.lake / file.name) for file in self.all_files())


def day_listing(day: str, stage: str) -> str:
    return f"days/{day}/{stage}"


def asset_listing(name: str) -> str:
    """The output of an unpartitioned asset. Each is part of the next publication."""
    return f"shelves/{name}"


@cache
def layout() -> str:
    """Changes with the lake's columns, so that files of another layout are rebuilt."""
    return stable_id(
        *((table.name, column.name, column.sql_type) for table in lake_tables() for column in table.columns),
        *(table.filed_apart for table in lake_tables()),
    )


def read_listing(home: Home, name: str, any_layout: bool = False) -> Listing:
    """A listing that is missing, damaged or of another layout is empty, which makes its files due again."""
    try:
        listing = msgspec.json.decode((home.lake / f"{name}.json").read_bytes(), type=Listing)
    except (FileNotFoundError, msgspec.DecodeError):
        return Listing()
    return listing if any_layout or listing.layout == layout() else Listing()


def write_listing(home: Home, name: str, listing: Listing) -> None:
    listing.layout = listing.layout or layout()
    write_if_changed(home.lake / f"{name}.json", msgspec.json.encode(listing, order="deterministic"))


def delete_listing(home: Home, name: str) -> None:
    (home.lake / f"{name}.json").unlink(missing_ok=True)


def listing_names(home: Home, pattern: str) -> list[str]:
    return sorted(path.relative_to(home.lake).with_suffix("").as_posix() for path in home.lake.glob(f"{pattern}.json"))


def current_listing(home: Home) -> Listing:
    """All finished days with the output of every unpartitioned asset: what the next publication will hold."""
    listing = read_listing(home, ALL_DAYS)
    for name in listing_names(home, asset_listing("*")):
        if (output := read_listing(home, name)).is_whole(home):
            listing.add(output)
    return listing


def add_file(home: Home, table: str, prefix: str, content: bytes, rows: int, apart: bool = False) -> LakeFile:
    name = f"{table}/{prefix}-{content_mark(content)}.parquet"
    write_if_changed(home.lake / name, content)
    return LakeFile(name, len(content), rows, apart)


def content_mark(content: bytes) -> str:
    """Ends a file's name, so that damage shows."""
    return hashlib.sha256(content).hexdigest()[:16]


def matches_name(path: Path) -> bool:
    return path.stem.endswith(content_mark(path.read_bytes()))
