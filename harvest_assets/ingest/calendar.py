"""The daily partitions, and what to do when the clock has been wrong."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta

from harvest_assets.store.clock import now, stamp
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.ledger import Ledger, transaction
from harvest_assets.store.state import Key

FIRST_DAY = date(2025, 1, 1)
_LAST_SEEN = Key("clock_last_seen", str)
_SLACK = timedelta(minutes=5)  # Less than this holds nothing up for long, and spares most looks a write.


def partition_of(moment: datetime) -> str:
    """The UTC day, or the nearest partition for a time out of range."""
    return max(min(moment.astimezone(UTC).date(), now().date()), FIRST_DAY).isoformat()


def check_clock() -> None:
    """Work done under such a clock would put every transcript on the first day for good."""
    if (today := now().date()) < FIRST_DAY:
        raise HarvestError(f"This machine's clock says {today}, which cannot be right. Set it, and run this again.")


@contextmanager
def noting_clock(ledger: Ledger) -> Iterator[bool]:
    """Gives whether the clock has stepped back. If so, the block commits together with the new time."""
    check_clock()
    seen = _LAST_SEEN.get(ledger) or ledger.execute("SELECT max(first_run_at) FROM tracked").fetchone()[0]
    passed = now() - datetime.fromisoformat(seen) if seen else _SLACK  # The inbox and imports need no tracking.
    if abs(passed) < _SLACK:
        yield False
        return
    with transaction(ledger):
        yield passed < timedelta()
        _LAST_SEEN.set(ledger, stamp())
