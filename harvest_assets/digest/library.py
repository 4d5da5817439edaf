"""Lists the days, and loads a digest: from its file, or built anew when that is missing or out of date."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import date
from pathlib import Path

import msgspec

from harvest_assets.digest import files
from harvest_assets.digest.days import Day
from harvest_assets.digest.extras import extras
from harvest_assets.digest.files import BACKFILLED
from harvest_assets.digest.model import Digest, DigestFinding, Lesson, Period, Scanned
from harvest_assets.digest.page import render
from harvest_assets.digest.queries import DAYS_LOOKED_BACK, ActiveDay, active_days, open_window, query
from harvest_assets.digest.trajectory import mine
from harvest_assets.models.budget import spent_on, why_calls_wait
from harvest_assets.models.choice import chosen_model
from harvest_assets.reading.packets import EXTRACTION
from harvest_assets.sources.drift import silent_drift
from harvest_assets.store.clock import stamp
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.lake_views import Database
from harvest_assets.store.ledger import Ledger, open_ledger
from harvest_assets.store.lineage import fetch, read_lineage
from harvest_assets.store.phrases import counted
from harvest_assets.store.settings.sections import LOCAL, DigestSettings

# Puts a digest together from the published tables.

_REVIEWS_OFFERED = 5
_NEW_LESSONS = """
SELECT learning_id, text FROM learnings
WHERE status = 'promoted' AND first_seen >= $start AND first_seen < $end
    AND ($project IS NULL OR project = $project)
ORDER BY first_seen, learning_id
"""
# The day's own come first, while they are fresh in the mind.
_TO_REVIEW = """
SELECT learning_id, text FROM review_queue WHERE first_seen < $end AND ($project IS NULL OR project = $project)
ORDER BY last_seen < $start, position
"""
_SKIPPED = """
SELECT reason, count(*) FROM skipped_records SEMI JOIN day_sessions USING (session_id)
GROUP BY reason ORDER BY 2 DESC, 1
"""
_UNMINED = """
SELECT count(DISTINCT session_id) FROM transcripts
WHERE NOT mined AND started_at >= :start AND started_at < :end AND (:project IS NULL OR project = :project)
"""
_SOURCES = """
SELECT session_id FROM window_turns
UNION FROM day_sessions
UNION SELECT session_id FROM candidates WHERE learning_id IN (SELECT unnest($learning_ids)) AND session_id IS NOT NULL
"""


def build(home: Home, ledger: Ledger, db: Database, period: Period) -> tuple[Digest, set[str]]:
    """The digest, and the sessions that it derives from."""
    open_window(db, period)
    findings, ordinary = mine(db, period)
    scanned = _scanned(home, ledger, db, period)
    new_lessons = [Lesson(**row) for row in fetch(db, _NEW_LESSONS, period.bounds)]
    waiting = [Lesson(**row) for row in fetch(db, _TO_REVIEW, period.bounds)] if scanned.turns else []
    digest = Digest(
        period.last.date,
        scanned,
        new_lessons,
        waiting[:_REVIEWS_OFFERED],
        len(waiting),
        findings,
        ordinary,
        extras(home, db, period),
        None if period.is_one_day else period.first.date,
        period.project,
    )
    return digest, _sources(db, digest)


def _scanned(home: Home, ledger: Ledger, db: Database, period: Period) -> Scanned:
    choice = chosen_model(home)
    wait = choice and why_calls_wait(home, ledger, choice, EXTRACTION, unattended=False)
    return Scanned(
        period.start,
        period.end,
        **fetch(db, query("scanned"))[0],
        extractor=f"{choice.extractor.name}, {choice.model}" if choice else LOCAL,
        spend_usd=spent_on(ledger, period.first.date, period.last.date).usd,
        skipped=list(_skipped(ledger, db, period)),
        drift=_silent_drift(db, period.last),
        model_waits=wait.reason if wait else None,
    )


def _silent_drift(db: Database, day: Day) -> list[str]:
    """Remarks on drift in the formats. Drift describes the newest files, so a day long past gets none."""
    if day.date < Day.today(day.zone).plus(-DAYS_LOOKED_BACK).date:
        return []
    return [f"{drift.agent}: {drift.sign}" for drift in silent_drift(db)]


def _skipped(ledger: Ledger, db: Database, period: Period) -> Iterator[str]:
    for reason, records in db.execute(_SKIPPED).fetchall():
        yield f"{counted(records, 'record')} ({reason})"
    bounds = {"start": stamp(period.start), "end": stamp(period.end), "project": period.project}
    if unmined := ledger.execute(_UNMINED, bounds).fetchone()[0]:
        yield f"{counted(unmined, 'session')} not mined yet (`harvest backfill`)"
    if unreadable := ledger.execute("SELECT count(*) FROM files WHERE problem NOT NULL").fetchone()[0]:
        yield f"{counted(unreadable, 'unreadable file')} (`harvest status`)"


def _sources(db: Database, digest: Digest) -> set[str]:
    learning_ids = [lesson.learning_id for lesson in digest.new_lessons + digest.to_review]
    learning_ids += [key for extra in digest.extras for key in extra.learning_ids]
    rows = fetch(db, _SOURCES, {"learning_ids": learning_ids})
    return {row["session_id"] for row in rows}.union(*(extra.session_ids for extra in digest.extras))


EARLIEST = date(1971, 1, 1)


def list_days(home: Home, project: str | None = None) -> list[ActiveDay]:
    """Every day that has turns or briefs, the newest first."""
    zone = DigestSettings.load(home).zone
    with read_lineage(home) as db:
        return active_days(db, Period(Day(EARLIEST, zone), Day.today(zone), project))


def chosen_digest(home: Home, since: date | None, day: date | None, project: str | None) -> Digest:
    """The digest from `since` to `day`, which is today by default. With neither, what the user is likeliest to want."""
    zone = DigestSettings.load(home).zone
    today = Day.today(zone).date
    first, last = (since or day, day or today) if since or day else _usual_days(home, project, today)
    first = first or last
    for wanted in (first, last):
        _require_past(wanted, today)
    if first > last:
        raise HarvestError(f"--since {first} is after --date {last}.")
    if project:
        _require_known(home, project)
    if first == last and not project:
        return load_digest(home, last)
    # Only whole days are kept as files, so there are no others for `forget` to find.
    with open_ledger(home) as ledger, read_lineage(home) as db:
        return build(home, ledger, db, Period(Day(first, zone), Day(last, zone), project))[0]


def _usual_days(home: Home, project: str | None, today: date) -> tuple[date, date]:
    """The last active day before today. After a backfill, and until another day has passed, the days that it mined."""
    days = [active.day for active in list_days(home, project)]
    latest = next((day for day in days if day < today), today)
    with open_ledger(home) as ledger:
        backfilled = BACKFILLED.get(ledger)
    if backfilled:
        first, last, done_on = backfilled
        if latest < done_on and (mined := [day for day in days if first <= day <= last]):
            return mined[-1], mined[0]
    return latest, latest


def _require_past(wanted: date, today: date) -> None:
    if not EARLIEST <= wanted <= today:
        raise HarvestError(f"There is no digest of {wanted}: give a day from {EARLIEST} to today, {today}.")


def _require_known(home: Home, project: str) -> None:
    with read_lineage(home) as db:
        if not db.execute("SELECT 1 FROM sessions WHERE project = ? LIMIT 1", [project]).fetchall():
            raise HarvestError(f"No session of {project} has been mined. See: harvest projects")


def load_digest(home: Home, wanted: date) -> Digest:
    """Never calls a model. Any publication since the file was written, a decision's too, puts it out of date."""
    day = Day(wanted, DigestSettings.load(home).zone)
    _require_past(wanted, Day.today(day.zone).date)
    stored = _stored(home, wanted)
    if stored and stored.scanned.start.isoformat() == day.start.isoformat() and _is_newer_than_its_inputs(home, wanted):
        return stored
    return rebuild(home, day)


def rebuild(home: Home, day: Day) -> Digest:
    # Under the lock, so that no digest is written from tables which `forget` has replaced meanwhile.
    with home.publish_lock(), open_ledger(home) as ledger, read_lineage(home) as db:
        digest, session_ids = build(home, ledger, db, Period(day, day))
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


def _as_worded_in(earlier: Digest, finding: DigestFinding) -> DigestFinding:
    """A model's words were paid for, and hold for as long as the evidence that it saw."""
    for known in earlier.findings:
        if known.worded_by and (known.slug, known.evidence, known.fix) == (finding.slug, finding.evidence, finding.fix):
            return replace(finding, cause=known.cause, next_step=known.next_step, worded_by=known.worded_by)
    return finding
