"""Which of the user's days have turns or briefs."""

from dataclasses import dataclass
from datetime import date, datetime

from harvest_assets.digest.days import Period
from harvest_assets.digest.queries import query
from harvest_assets.store.lake_views import Database


@dataclass
class ActiveDay:
    day: date
    turns: int = 0
    turns_hash: int = 0


def active_days(db: Database, period: Period) -> list[ActiveDay]:
    """The days that have turns or briefs, the newest first."""
    days: dict[date, ActiveDay] = {}
    quarters = db.execute(query("active_days"), period.bounds).fetchall()
    for quarter, turns, turns_hash in sorted(quarters, reverse=True):
        local = datetime.fromtimestamp(quarter, period.first.zone).date()
        active = days.setdefault(local, ActiveDay(local))
        active.turns += turns
        active.turns_hash ^= turns_hash
    return list(days.values())
