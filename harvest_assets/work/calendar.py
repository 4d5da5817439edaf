"""The daily partitions."""

from datetime import UTC, date, datetime

from harvest_assets.store.clock import now

FIRST_DAY = date(2025, 1, 1)


def partition_of(moment: datetime) -> str:
    """The UTC day, or the nearest partition for a time out of range."""
    return min(max(moment.astimezone(UTC).date(), FIRST_DAY), now().date()).isoformat()
