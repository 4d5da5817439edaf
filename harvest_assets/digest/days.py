"""The user's days, which need not be 24 hours long. It stands apart because every run imports it."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from harvest_assets.store.clock import now


@dataclass(frozen=True)
class Day:
    date: date
    zone: tzinfo

    @classmethod
    def today(cls, zone: tzinfo) -> "Day":
        return cls(now().astimezone(zone).date(), zone)

    @property
    def start(self) -> datetime:
        return datetime.combine(self.date, time.min, self.zone)

    @property
    def end(self) -> datetime:
        return self.plus(1).start

    @property
    def bounds(self) -> dict[str, datetime]:
        """The bounds, as the parameters `$start` and `$end` of a query."""
        return {"start": self.start.astimezone(UTC), "end": self.end.astimezone(UTC)}

    def plus(self, days: int) -> "Day":
        return Day(self.date + timedelta(days), self.zone)
