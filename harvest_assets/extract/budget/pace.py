"""Spaces calls out. The ledger holds the start times, so the pace holds across threads and processes."""

from datetime import datetime

from harvest_assets.store.clock import now
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.settings.models import ModelSettings

_EARLIER_START = """
SELECT started_at FROM model_calls WHERE call_id NOT IN (SELECT call_id FROM model_batch_requests)
ORDER BY call_id DESC LIMIT 1 OFFSET ?
"""


def seconds_until_turn(ledger: Ledger, settings: ModelSettings) -> float:
    return max(_rest_of(ledger, 1, settings.seconds_apart), _rest_of(ledger, settings.calls_per_minute, 60))


def _rest_of(ledger: Ledger, calls_ago: int, gap: float) -> float:
    row = ledger.execute(_EARLIER_START, (calls_ago - 1,)).fetchone()
    passed = (now() - datetime.fromisoformat(row[0])).total_seconds() if row else gap
    # A start in the future means that the clock was set back, which is no reason to wait.
    return gap - passed if 0 <= passed < gap else 0
