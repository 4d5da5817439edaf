"""Takes transcripts out of the ledger. The next run takes them out of the archive and the lake."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

from harvest_assets.ingest.manifest import drop_transcript, is_redacted, reading_mark
from harvest_assets.pipeline.features import FEATURES
from harvest_assets.store import lake, unfinished
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, transaction
from harvest_assets.store.lifecycle import Removal
from harvest_assets.store.settings.sections import ArchiveSettings, RedactionSettings
from harvest_assets.store.state import Flag, Key
from harvest_assets.store.upkeep import sweep

_PURGE_DUE = Flag("purge_due")  # A forgotten project may have had lessons, and no transcript.
_CLEAR_LOG = "PRAGMA wal_checkpoint(TRUNCATE)"  # The log holds earlier versions of the purged pages.
_SWEPT_FOR = Key("swept_for_redaction", str)
_WRITTEN_OUTSIDE = (
    "SELECT path FROM exports UNION SELECT path FROM exported_files UNION SELECT path FROM connected_files"
)
_WITHOUT_FILES = """
SELECT * FROM transcripts t
WHERE NOT imported AND NOT EXISTS (SELECT 1 FROM files WHERE transcript_id = t.transcript_id)
"""


def deleted_transcripts(home: Home, ledger: Ledger) -> list[sqlite3.Row]:
    """The transcripts that their agent deleted, if the archive is set to mirror that."""
    return ledger.execute(_WITHOUT_FILES).fetchall() if ArchiveSettings.load(home).mirror_deletions else []


def remove_transcripts(
    home: Home, ledger: Ledger, transcripts: Sequence[sqlite3.Row], project: str | None = None
) -> None:
    if not transcripts and not project:
        return
    with transaction(ledger):
        for feature in FEATURES:
            feature.before_removal(home, ledger, _removal(transcripts, project))
        _PURGE_DUE.set(ledger, True)
        for row in transcripts:
            key = row["transcript_id"]
            ledger.execute("INSERT OR REPLACE INTO removals VALUES (?, ?, ?)", (key, row["session_id"], row["day"]))
            drop_transcript(ledger, key)


def is_purge_due(home: Home, ledger: Ledger) -> bool:
    """Whether the published tables may hold text that was forgotten, or that a new rule of redaction hides."""
    is_removing = _PURGE_DUE.get(ledger) or ledger.execute("SELECT 1 FROM removals").fetchone()
    return bool(is_removing) or _SWEPT_FOR.get(ledger) not in (None, RedactionSettings.load(home).mark)


def finish_removals(home: Home, ledger: Ledger, published: lake.Listing) -> None:
    """Leaves no trace of the removed transcripts that this publication no longer holds, nor of newly redacted text."""
    returned = {
        key for (key,) in ledger.execute("SELECT transcript_id FROM removals JOIN transcripts USING (transcript_id)")
    }
    gone = [
        row
        for row in ledger.execute("SELECT * FROM removals")
        if row["transcript_id"] not in published.fingerprints or row["transcript_id"] in returned
    ]
    is_purging = bool(gone or _PURGE_DUE.get(ledger))
    if is_purging:
        for feature in FEATURES:
            feature.after_removal(home, ledger, _removal(gone))
        for row in gone:
            for path in home.set_aside.glob(f"{row['transcript_id']}.*"):
                path.unlink()
    rules = RedactionSettings.load(home)
    if has_new_rules := _SWEPT_FOR.get(ledger) != rules.mark:
        redact = rules.redactor().redact
        for feature in FEATURES:
            feature.after_redaction(home, ledger, redact)
    if is_purging or has_new_rules or _was_redacted_anew(home, published):
        sweep(home, at_once=True)
        unfinished.sweep_outside(home, [Path(path) for (path,) in ledger.execute(_WRITTEN_OUTSIDE)])
        for copy in home.root.glob("ledger.before-upgrade-*"):
            copy.unlink()
        ledger.executemany("DELETE FROM removals WHERE transcript_id = ?", [(row["transcript_id"],) for row in gone])
        _PURGE_DUE.set(ledger, False)
        if is_redacted(home, ledger, published):  # A run from the UI may have left days out.
            _SWEPT_FOR.set(ledger, rules.mark)
        ledger.execute(_CLEAR_LOG)
    if not ledger.execute("SELECT 1 FROM removals").fetchone():
        unfinished.finish(home)


def _was_redacted_anew(home: Home, published: lake.Listing) -> bool:
    """Then the files of the publication before hold what a new rule hides."""
    before = lake.read_listing(home, lake.PREVIOUS).fingerprints
    return any(
        reading_mark(before[key]) != reading_mark(fingerprint)
        for key, fingerprint in published.fingerprints.items()
        if key in before
    )


def _removal(rows: Sequence[sqlite3.Row], project: str | None = None) -> Removal:
    return Removal(
        frozenset(row["transcript_id"] for row in rows), frozenset(row["session_id"] for row in rows), project
    )
