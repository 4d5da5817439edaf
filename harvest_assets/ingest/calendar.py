"""The daily partitions, and what to do when the clock has been wrong."""

from datetime import UTC, date, datetime, timedelta

from harvest_assets.store.clock import now, stamp
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.ledger import Ledger, get_state, set_state, transaction

FIRST_DAY = date(2025, 1, 1)
_LAST_SEEN = "clock_last_seen"
_SLACK = timedelta(minutes=5)  # Less than this holds nothing up for long, and spares most looks a write.

# Each of these times holds work back until the clock reaches it.
_END_WAITS = (
    "UPDATE tracked SET first_run_at = :now WHERE first_run_at > :now",
    "UPDATE model_cache SET retry_at = :now WHERE retry_at > :now",
    "UPDATE judged SET retry_at = :now WHERE retry_at > :now",
    "UPDATE model_batches SET poll_at = :now WHERE poll_at > :now",
    "UPDATE research_targets SET due_at = :now WHERE finished_at > :now AND due_at > :now",
    "UPDATE research_targets SET started_at = :now WHERE started_at > :now",
    # Lessons that expired by the wrong time revive as if new evidence had come.
    """UPDATE learnings SET sessions_at_expiry = -1 WHERE status = 'expired'
        AND learning_id IN (SELECT learning_id FROM decisions WHERE action = 'expire' AND decided_at > :now)""",
    "DELETE FROM state WHERE key = 'model_outage' OR key GLOB 'model_pause *'",
)


def partition_of(moment: datetime) -> str:
    """The UTC day, or the nearest partition for a time out of range."""
    return max(min(moment.astimezone(UTC).date(), now().date()), FIRST_DAY).isoformat()


def check_clock() -> None:
    """Work done under such a clock would put every transcript on the first day for good."""
    if (today := now().date()) < FIRST_DAY:
        raise HarvestError(f"This machine's clock says {today}, which cannot be right. Set it, and run this again.")


def follow_clock(ledger: Ledger) -> None:
    """If the clock has stepped back, ends the waits that were counted from the later time."""
    check_clock()
    seen = get_state(ledger, _LAST_SEEN) or ledger.execute("SELECT max(first_run_at) FROM tracked").fetchone()[0]
    if not seen:  # A store fed by the inbox or by imports tracks nothing.
        set_state(ledger, _LAST_SEEN, stamp())
        return
    if abs(passed := now() - datetime.fromisoformat(seen)) < _SLACK:
        return
    with transaction(ledger):
        for statement in _END_WAITS if passed < timedelta() else ():
            ledger.execute(statement, {"now": stamp()})
        set_state(ledger, _LAST_SEEN, stamp())
