"""The last step of a run: checks and publishes the lineage, then tidies what it no longer needs."""

from harvest_assets.ingest.archive_damage import note_damage
from harvest_assets.ingest.manifest import note_mined
from harvest_assets.pipeline.features import redact_again
from harvest_assets.pipeline.removal import finish_removals, is_purge_due
from harvest_assets.store import lake, progress
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.lake import LakeFile, Listing
from harvest_assets.store.lake_views import Database, parquet_select
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.phrases import counted
from harvest_assets.store.publish import publish
from harvest_assets.store.tables import published_tables
from harvest_assets.store.tables.transcripts import TURNS
from harvest_assets.store.tracking import DRAFT_REFUSED, PUBLISH_DUE
from harvest_assets.store.upkeep import sweep

# What must hold before anything is published: first of the joined days, then of the draft of `harvest.duckdb`.

_IDS = {"sessions": "session_id", "turns": "turn_id", "chunks": "chunk_id", "candidates": "candidate_id"}
_ENDS = """
CREATE TEMP TABLE ends AS
SELECT src_type AS kind, src_id AS id FROM edges WHERE src_type != 'file' UNION SELECT dst_type, dst_id FROM edges
"""
_FALSE_QUOTES = """
WITH own AS (FROM ({turns}) t ANTI JOIN lake.copies c ON c.transcript_id = t.transcript_id AND copy_id = turn_id)
SELECT count(*) FROM evidence JOIN own USING (turn_id) WHERE trim(quote) = '' OR NOT contains(text, quote)
"""


class ChecksFailed(HarvestError):
    pass


class Audit:
    """Counts the rows that break each rule."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self.failing_rows: dict[str, int] = {}
        with open_ledger(home) as ledger:
            # Text that was forgotten or newly redacted leaves only with a publication, so nothing may hold that up.
            self.lets_through = is_purge_due(home, ledger)
            self._was_refused = DRAFT_REFUSED.get(ledger)

    def check_days(self, db: Database, listing: Listing) -> None:
        self.failing_rows["ids_are_unique"] = _repeated_ids(db)
        self.failing_rows["quotes_exist"] = self._false_quotes(db, self._turns_of_changed_days(listing))

    def check_draft(self, db: Database, listing: Listing) -> None:
        """Checks the tables before they are published.

        With no changed day, it is the sightings that changed, and they may be of any day. So may the fault of a draft
        that was refused.
        """
        changed = [] if self._was_refused else self._turns_of_changed_days(listing)
        turns = changed or listing.files.get(TURNS.name, [])
        self.failing_rows["sightings_are_quoted"] = self._false_quotes(db, turns)
        self.failing_rows["edges_resolve"] = _dangling_edges(db)

    def stop_if_failed(self) -> None:
        failed = [f"{name} ({counted(rows, 'row')})" for name, rows in self.failing_rows.items() if rows]
        if failed and not self.lets_through:
            raise ChecksFailed(
                f"Nothing was published, since the check {' and '.join(failed)} failed. "
                "The tables and rule files are as they were. "
                f"To mine all again, empty {self._home.lake} and run this again."
            )

    def _turns_of_changed_days(self, listing: Listing) -> list[LakeFile]:
        """The other days were checked when they were published."""
        published = set(lake.read_listing(self._home, lake.PUBLISHED).all_files())
        files = (file for table in (TURNS.name, "evidence") for file in listing.files.get(table, ()))
        changed = {_day_of(file) for file in files if file not in published}
        return [file for file in listing.files.get(TURNS.name, ()) if _day_of(file) in changed]

    def _false_quotes(self, db: Database, turns: list[LakeFile]) -> int:
        select = parquet_select(self._home, Listing({TURNS.name: turns}), TURNS)
        return int(db.execute(_FALSE_QUOTES.format(turns=select)).fetchall()[0][0])


def _day_of(file: LakeFile) -> str:
    return file.name.partition("/")[2].rpartition("-")[0]


def _repeated_ids(db: Database) -> int:
    counts = [f"(SELECT count(*) - count(DISTINCT {column}) FROM {table})" for table, column in _IDS.items()]
    return int(db.execute(f"SELECT {' + '.join(counts)}").fetchall()[0][0])


def _dangling_edges(db: Database) -> int:
    """Counts the ends that do not exist, each once."""
    db.execute(_ENDS)
    counts = [
        f"(SELECT count(*) FROM (FROM ends WHERE kind = '{table.removesuffix('s')}') "
        f"ANTI JOIN {table} ON id = {column})"
        for table, column in (_IDS | {"learnings": "learning_id"}).items()
    ]
    return int(db.execute(f"SELECT {' + '.join(counts)}").fetchall()[0][0])


_WHOLLY_UNREADABLE = "SELECT transcript_id FROM skipped_records WHERE problem = 'unreadable' AND line = 0"


def publish_run(home: Home, audit: Audit) -> dict[str, int]:
    """Returns the rows of each table but the lake's views, which would take long to count."""
    progress.report("Publishing")
    listing, rows, unreadable = lake.current_listing(home), dict[str, int](), set[str]()

    def check(draft: Database) -> None:
        audit.check_draft(draft, listing)
        audit.stop_if_failed()
        for name in (it.table.name for it in published_tables() if it.joined_by or not it.view):
            rows[name] = draft.execute(f"SELECT count(*) FROM {name}").fetchall()[0][0]
        # Parsing cannot note a damaged archive file itself, since it never opens the ledger.
        unreadable.update(key for (key,) in draft.execute(_WHOLLY_UNREADABLE).fetchall())

    with open_ledger(home) as ledger:
        note_mined(ledger, listing.fingerprints)
        redact_again(home, ledger)  # A run from the UI may have left out the intake.
        try:
            publish(home, listing, check)
        except ChecksFailed:
            DRAFT_REFUSED.set(ledger, True)
            raise
        DRAFT_REFUSED.set(ledger, False)
        finish_removals(home, ledger, listing)
        note_damage(home, ledger, suspects=unreadable)
        sweep(home)
        PUBLISH_DUE.set(ledger, None)
    return rows
