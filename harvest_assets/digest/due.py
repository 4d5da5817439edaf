"""Which digests the next run should write. Older ones wait until someone asks for them."""

from datetime import date, timedelta

from harvest_assets.digest.days import Day
from harvest_assets.store.clock import now
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.settings.digest import DigestSettings
from harvest_assets.store.state import Key

DAYS_WATCHED = 31
NOTIFY_PROBLEM = Key("digest_notify_problem", str)  # Why the last notification failed.
# The first and last day of the last backfill, and the day it was done.
BACKFILLED = Key[tuple[date, ...]](
    "digest_backfilled",
    lambda text: tuple(map(date.fromisoformat, text.split())),
    lambda days: " ".join(map(str, days)),
)
_DAYS_CAUGHT_UP = 3  # Days with turns, so that a holiday does not hide the day before it.
_LATEST = "SELECT * FROM digest_days WHERE day BETWEEN :first AND :last ORDER BY day DESC LIMIT :days"


def due_days(home: Home, ledger: Ledger) -> list[date]:
    """The days whose digest is due, the oldest first."""
    rows = ledger.execute(_LATEST, _finished(home) | {"days": _DAYS_CAUGHT_UP})
    return sorted(date.fromisoformat(row["day"]) for row in rows if row["built_from"] != row["turns_hash"])


def skip_backlog(home: Home, ledger: Ledger) -> None:
    """A store that has no digest yet has missed none, so the last finished day's will do."""
    if not ledger.execute("SELECT 1 FROM digest_days WHERE built_from NOT NULL").fetchone():
        newest = max(due_days(home, ledger), default=date.min)
        ledger.execute("UPDATE digest_days SET built_from = turns_hash WHERE day < ?", (newest.isoformat(),))


def note_backfill(home: Home, ledger: Ledger, first: date, last: date) -> None:
    """Notes a backfill's range, so that `harvest digest` next shows those days together."""
    BACKFILLED.set(ledger, (first, last, Day.today(DigestSettings.load(home).zone).date))


def day_to_announce(home: Home, ledger: Ledger) -> date | None:
    """The day to send a notification about: only the newest, so that catching up or backfilling sends one message at
    most.
    """
    row = ledger.execute(_LATEST, _finished(home) | {"days": 1}).fetchone()
    return date.fromisoformat(row["day"]) if row and not row["notified_at"] else None


def _finished(home: Home) -> dict[str, str | int]:
    settings = DigestSettings.load(home)
    last = Day((now().astimezone(settings.zone) - timedelta(hours=settings.hour)).date(), settings.zone).plus(-1)
    return {"first": last.plus(-DAYS_WATCHED).date.isoformat(), "last": last.date.isoformat()}
