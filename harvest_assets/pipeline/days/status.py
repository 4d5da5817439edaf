"""Which days are done, and with how many rows. It imports DuckDB only for days that hold a fork."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harvest_assets.store import lake
from harvest_assets.store.home import Home
from harvest_assets.store.lake import Listing
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.schema import Table
from harvest_assets.store.tables.findings import CHUNKS, CLAUSES, EVIDENCE, FAILURES, FOUND_CANDIDATES
from harvest_assets.store.tables.transcripts import (
    COPIES,
    RAW_TRANSCRIPTS,
    SKIPPED_RECORDS,
    TOKEN_USAGE,
    TOOL_CALLS,
    TURNS,
)

# In order, each with the tables that it shows as assets.
STAGES: Mapping[str, Sequence[Table]] = {
    RAW_TRANSCRIPTS.name: [RAW_TRANSCRIPTS],
    TURNS.name: [TURNS, TOOL_CALLS, TOKEN_USAGE, SKIPPED_RECORDS],
    CHUNKS.name: [CHUNKS],
    FOUND_CANDIDATES.name: [FOUND_CANDIDATES, EVIDENCE, FAILURES, CLAUSES],
}
DAILY_TABLES = [table.name for tables in STAGES.values() for table in tables]


@dataclass
class DayResult:
    day: str
    stages: list[str] = field(default_factory=list)  # Those that ended well.
    listing: Listing = field(default_factory=Listing)  # Of the last of them. It names the earlier ones' files too.
    is_complete: bool = True  # False when some of the day's transcripts are archived but not mined.
    error: Exception | None = None


def row_counts(home: Home, results: Sequence[DayResult]) -> dict[str, dict[str, int]]:
    """Row counts by table and day, without the rows that the last join found to be a fork's copies."""
    counts = defaultdict[str, dict[str, int]](dict)
    own_rows = _own_rows_of_forked_days(home, results)
    for result in results:
        for table in (table.name for stage in result.stages for table in STAGES[stage]):
            own = own_rows.get(result.day)
            counts[table][result.day] = result.listing.rows(table) if own is None else own[table]
    return counts


def after_joining(home: Home, joined: Listing) -> tuple[set[str], list[DayResult]]:
    """The days with a transcript that is not mined, and the others whose copies changed since the last publication."""
    day_of = _days_of_transcripts(home)
    unfinished = {day for key, day in day_of.items() if key not in joined.fingerprints}
    published = lake.read_listing(home, lake.PUBLISHED)
    if published.files.get(COPIES.name) == joined.files.get(COPIES.name):
        return unfinished, []
    before, after = _copies(home, published), _copies(home, joined)
    changed = {day_of[key] for key in (before.keys() | after.keys()) & day_of.keys() if before[key] != after[key]}
    return unfinished, [_as_stored(home, day) for day in changed - unfinished]


def finished_days(home: Home) -> list[DayResult]:
    """The days whose every transcript is published."""
    day_of, mined = _days_of_transcripts(home), lake.read_listing(home, lake.PUBLISHED).fingerprints
    days = set(day_of.values()) - {day for key, day in day_of.items() if key not in mined}
    return [_as_stored(home, day) for day in days]


def backfill_note(home: Home) -> Path:
    """Lists the empty days that Dagster was last told of, so that a backfill with no news need not load it."""
    return home.dagster / "empty-days.txt"


def _as_stored(home: Home, day: str) -> DayResult:
    return DayResult(day, list(STAGES), lake.read_listing(home, lake.day_listing(day, FOUND_CANDIDATES.name)))


def _days_of_transcripts(home: Home) -> dict[str, str]:
    with open_ledger(home) as ledger:
        return dict(map(tuple, ledger.execute("SELECT transcript_id, day FROM transcripts")))


def _copy_files(home: Home, listing: Listing) -> Listing:
    copies = Listing({COPIES.name: listing.files.get(COPIES.name, [])})
    return copies if copies.is_whole(home) else Listing()


def _copies(home: Home, listing: Listing) -> Counter[str]:
    """How many each transcript holds."""
    if not (copies := _copy_files(home, listing)).rows(COPIES.name):
        return Counter()
    from harvest_assets.store.lake_views import kept_database, parquet_select, scratch_database

    with kept_database(home) or scratch_database(home) as db:
        files = parquet_select(home, copies, COPIES)
        return Counter(dict(db.execute(f"SELECT transcript_id, count(*) FROM ({files}) GROUP BY ALL").fetchall()))


def _own_rows_of_forked_days(home: Home, results: Sequence[DayResult]) -> dict[str, Counter[str]]:
    joined = lake.read_listing(home, lake.ALL_DAYS)
    forks = _copies(home, joined).keys() if results else set[str]()
    if not (forked := [result for result in results if not forks.isdisjoint(result.listing.fingerprints)]):
        return {}
    from harvest_assets.store.lake_views import open_lake

    listing, rows = _copy_files(home, joined), {result.day: Counter[str]() for result in forked}
    day_of = {key: result.day for result in forked for key in result.listing.fingerprints}
    for result in forked:
        listing.add(result.listing)
    with open_lake(home, listing) as db:
        for table in DAILY_TABLES:
            for key, count in db.execute(f"SELECT transcript_id, count(*) FROM lake.{table} GROUP BY ALL").fetchall():
                rows[day_of[key]][table] += count
    return rows
