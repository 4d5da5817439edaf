"""Puts a digest together from the published tables."""

from collections.abc import Iterator

from harvest_assets.digest.days import Day, Period
from harvest_assets.digest.extras import extras
from harvest_assets.digest.model import Digest, Lesson, Scanned
from harvest_assets.digest.occurrences import DAYS_LOOKED_BACK, open_window
from harvest_assets.digest.queries import query
from harvest_assets.digest.trajectory import mine
from harvest_assets.models.budget.spending import spent_on, why_calls_wait
from harvest_assets.models.choice import chosen_model
from harvest_assets.reading.packets import EXTRACTION
from harvest_assets.sources.drift import silent_drift
from harvest_assets.store.clock import stamp
from harvest_assets.store.home import Home
from harvest_assets.store.lake_views import Database
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.lineage import fetch
from harvest_assets.store.phrases import counted
from harvest_assets.store.settings.models import LOCAL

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
    """It describes the newest files, so it says nothing of a day long past."""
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
