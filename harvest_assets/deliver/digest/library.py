"""Lists the days, and loads a digest: from its file, or built anew when that is missing or out of date."""

from collections.abc import Collection
from dataclasses import replace
from datetime import date
from pathlib import Path

import msgspec

from harvest_assets.deliver.digest import files
from harvest_assets.deliver.digest.activity import ActiveDay, active_days
from harvest_assets.deliver.digest.building import build
from harvest_assets.deliver.digest.days import Day
from harvest_assets.deliver.digest.model import Digest, Finding
from harvest_assets.deliver.digest.page import render
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, open_ledger
from harvest_assets.store.lineage import read_lineage
from harvest_assets.store.settings.digest import DigestSettings

EARLIEST = date(1971, 1, 1)


def list_days(home: Home) -> list[ActiveDay]:
    """Every day that has turns, the newest first."""
    zone = DigestSettings.load(home).zone
    with read_lineage(home) as db:
        return active_days(db, Day(EARLIEST, zone), Day.today(zone))


def latest_day(home: Home) -> date:
    """The last day before today that has turns, or else today."""
    today = Day.today(DigestSettings.load(home).zone).date
    return next((active.day for active in list_days(home) if active.day < today), today)


def load_digest(home: Home, wanted: date) -> Digest:
    """Never calls a model. Any publication since the file was written, a decision's too, puts it out of date."""
    day = Day(wanted, DigestSettings.load(home).zone)
    today = Day.today(day.zone).date
    if not EARLIEST <= wanted <= today:
        raise HarvestError(f"There is no digest of {wanted}: give a day from {EARLIEST} to today, {today}.")
    stored = _stored(home, wanted)
    if stored and stored.scanned.start.isoformat() == day.start.isoformat() and _is_newer_than_its_inputs(home, wanted):
        return stored
    return rebuild(home, day)


def rebuild(home: Home, day: Day) -> Digest:
    # Under the lock, so that no digest is written from tables which `forget` has replaced meanwhile.
    with home.publish_lock(), open_ledger(home) as ledger, read_lineage(home) as db:
        digest, session_ids = build(home, ledger, db, day)
        if earlier := _stored(home, day.date):
            digest = replace(digest, findings=[_as_worded_in(earlier, finding) for finding in digest.findings])
        save(home, ledger, digest, session_ids)
    return digest


def save(home: Home, ledger: Ledger, digest: Digest, session_ids: Collection[str] = ()) -> None:
    files.write(home, ledger, files.page_path(home, digest.day), render(digest).encode(), session_ids)
    data = msgspec.json.format(msgspec.json.encode(digest))
    files.write(home, ledger, files.data_path(home, digest.day), data, session_ids)


def _stored(home: Home, day: date) -> Digest | None:
    try:
        return msgspec.json.decode(files.data_path(home, day).read_bytes(), type=Digest)
    except (FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
        return None


def _is_newer_than_its_inputs(home: Home, day: date) -> bool:
    written = min(_modified(files.page_path(home, day)), _modified(files.data_path(home, day)))
    return home.lineage.exists() and written > max(_modified(home.lineage), _modified(home.config))


def _modified(path: Path) -> int:
    return path.stat().st_mtime_ns if path.exists() else 0


def _as_worded_in(earlier: Digest, finding: Finding) -> Finding:
    """A model's words were paid for, and hold for as long as the evidence that it saw."""
    for known in earlier.findings:
        if known.worded_by and (known.slug, known.evidence, known.fix) == (finding.slug, finding.evidence, finding.fix):
            return replace(finding, cause=known.cause, next_step=known.next_step, worded_by=known.worded_by)
    return finding
