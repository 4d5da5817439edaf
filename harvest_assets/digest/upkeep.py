"""What runs do: note the days that new turns touched, and write and announce the digests that are due."""

from datetime import date

from harvest_assets.digest.activity import active_days
from harvest_assets.digest.days import Day, Period
from harvest_assets.digest.due import DAYS_WATCHED, NOTIFY_PROBLEM, day_to_announce, due_days, skip_backlog
from harvest_assets.digest.library import rebuild, save
from harvest_assets.digest.model import Digest
from harvest_assets.digest.occurrences import DAYS_LOOKED_BACK
from harvest_assets.digest.page import summary
from harvest_assets.digest.wording import worded
from harvest_assets.ingest.recipe import is_redacted
from harvest_assets.sources.drift import silent_drift
from harvest_assets.store import lake
from harvest_assets.store.clock import stamp
from harvest_assets.store.home import Home
from harvest_assets.store.lake_views import Database
from harvest_assets.store.ledger import Ledger, open_ledger, transaction
from harvest_assets.store.lineage import read_lineage
from harvest_assets.store.notify import notify
from harvest_assets.store.settings.digest import DigestSettings
from harvest_assets.store.settings.notify import NotifySettings

_MARK = """
INSERT INTO digest_days (day, turns_hash) VALUES (?, ?) ON CONFLICT DO UPDATE SET turns_hash = excluded.turns_hash
"""


def mark_days(home: Home) -> int:
    """Returns how many recent days have turns, or signs that a format has changed."""
    today = Day.today(DigestSettings.load(home).zone)
    watched = Period(today.plus(-DAYS_WATCHED), today)
    with read_lineage(home) as db:
        days = {str(each.day): str(each.turns_hash) for each in active_days(db, watched)}
        days = dict.fromkeys(_days_of_drift(db, today), "drift") | days
    with open_ledger(home) as ledger, transaction(ledger):
        gone = {day for (day,) in ledger.execute("SELECT day FROM digest_days")} - days.keys()
        ledger.executemany("DELETE FROM digest_days WHERE day = ?", [(day,) for day in gone])
        ledger.executemany(_MARK, days.items())
        skip_backlog(home, ledger)
    return len(days)


def days_with_turns(home: Home, first: date, last: date) -> set[str]:
    zone = DigestSettings.load(home).zone
    with read_lineage(home) as db:
        return {str(each.day) for each in active_days(db, Period(Day(first, zone), Day(last, zone)))}


def _days_of_drift(db: Database, today: Day) -> list[str]:
    """A changed format may leave no turns at all, and that is when the user most needs to hear of it."""
    recent = [drift.since for drift in silent_drift(db) if drift.since >= today.plus(-DAYS_LOOKED_BACK).start]
    return [str(day.date) for day in (today.plus(-1), today) if any(since < day.end for since in recent)]


def deliver(home: Home, day: date, paid: bool, unattended: bool) -> Digest:
    """The caller holds the run lock. A run that is not `paid`, such as a dry run, sends nothing to anyone."""
    local_day = Day(day, DigestSettings.load(home).zone)
    digest = rebuild(home, local_day)
    with open_ledger(home) as ledger:
        paid = paid and is_redacted(home, ledger, lake.read_listing(home, lake.PUBLISHED, any_layout=True))
        if paid and (reworded := worded(home, digest, unattended)) != digest:
            save(home, ledger, reworded)
            digest = rebuild(home, local_day)  # It keeps those words, and shows what was spent and decided meanwhile.
        if day == day_to_announce(home, ledger) and NotifySettings.load(home).urls:
            if not paid:
                return digest  # It stays due, so that the next ordinary run announces it.
            _announce(home, ledger, digest)
        if day in due_days(home, ledger):  # A day that is not over yet becomes due when it is.
            ledger.execute("UPDATE digest_days SET built_from = turns_hash WHERE day = ?", (str(day),))
    return digest


def _announce(home: Home, ledger: Ledger, digest: Digest) -> None:
    # Recorded first: a message lost in a crash is better than one sent twice.
    ledger.execute("UPDATE digest_days SET notified_at = ? WHERE day = ?", (stamp(), str(digest.day)))
    problems = notify(home, "Harvest digest", f"{summary(digest)}\nRead it: harvest digest --date {digest.day}")
    NOTIFY_PROBLEM.set(ledger, " ".join(problems) or None)
