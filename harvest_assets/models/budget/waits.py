"""When a call must wait although the caps have room: for its turn, after a fault, or to spare a subscription.

The ledger holds the start times and the pauses, so they hold across threads, processes and a timer's ticks.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta

import msgspec

from harvest_assets.models.choice import Choice
from harvest_assets.models.protocol import Fault, ModelExtractor, Wait, Window
from harvest_assets.store.clock import now
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.settings.models import ModelSettings
from harvest_assets.store.state import Key, json_key

_EARLIER_START = """
SELECT started_at FROM model_calls WHERE call_id NOT IN (SELECT call_id FROM model_batch_requests)
ORDER BY call_id DESC LIMIT 1 OFFSET ?
"""
_FIRST_MINUTES = {"outage": 5, "overload": 5, "spend_limit": 120}
_LONGEST = timedelta(hours=12)
_CAUSES = {
    "outage": "the model service cannot be reached ({})",
    "overload": "the model service is overloaded or limits the rate ({})",
    "bad_key": "the key or login was refused ({}). Mend it",
    "spend_limit": "the account is at its provider's limit ({}). Raise it there, or wait",
    "bad_setup": "{}",
}
_SHORT_PERCENT = 40
_WEEK_PERCENT = 70


def seconds_until_turn(ledger: Ledger, settings: ModelSettings) -> float:
    return max(_rest_of(ledger, 1, settings.seconds_apart), _rest_of(ledger, settings.calls_per_minute, 60))


def _rest_of(ledger: Ledger, calls_ago: int, gap: float) -> float:
    row = ledger.execute(_EARLIER_START, (calls_ago - 1,)).fetchone()
    passed = (now() - datetime.fromisoformat(row[0])).total_seconds() if row else gap
    # A start in the future means that the clock was set back, which is no reason to wait.
    return gap - passed if 0 <= passed < gap else 0


class _Pause(msgspec.Struct):
    reason: str
    setup: str  # The pause ends when the settings that may have caused it change.
    until: datetime
    not_before: datetime  # From `retry-after`. It binds a run that the user starts, too.
    in_a_row: int


_PAUSE = json_key("model_pause", _Pause)


def is_service_fault(fault: Fault) -> bool:
    return fault.kind in _CAUSES


def start_pause(home: Home, ledger: Ledger, choice: Choice, fault: Fault) -> Wait:
    earlier = _read(home, ledger, choice)
    in_a_row = earlier.in_a_row + 1 if earlier else 0
    asked = min(timedelta(seconds=fault.retry_after), _LONGEST)
    length = min(timedelta(minutes=_FIRST_MINUTES.get(fault.kind, 60)) * 2 ** min(in_a_row, 10), _LONGEST)
    reason = _CAUSES.get(fault.kind, "the service rejected the request ({})").format(fault)
    pause = _Pause(reason, _setup(home), now() + max(length, asked), now() + asked, in_a_row)
    _key(choice).set(ledger, pause)
    return _wait(pause)


def end_pause(ledger: Ledger, choice: Choice) -> None:
    _key(choice).set(ledger, None)


def end_model_waits(ledger: Ledger, moment: str) -> None:
    """Ends every pause, and brings later retries and polls forward to this time."""
    ledger.execute("UPDATE model_cache SET retry_at = ?1 WHERE retry_at > ?1", (moment,))
    ledger.execute("UPDATE model_batches SET poll_at = ?1 WHERE poll_at > ?1", (moment,))
    _PAUSE.clear_all(ledger)


def pause_wait(home: Home, ledger: Ledger, choice: Choice, unattended: bool) -> Wait | None:
    pause = _read(home, ledger, choice)
    return _wait(pause) if pause and now() < (pause.until if unattended else pause.not_before) else None


def _wait(pause: _Pause) -> Wait:
    if now() < pause.not_before:
        return Wait(f"{pause.reason}. It asked for a rest until {pause.not_before.astimezone():%H:%M}.")
    return Wait(f"{pause.reason}. The next try is at {pause.until.astimezone():%H:%M}, or now with: harvest run")


def _read(home: Home, ledger: Ledger, choice: Choice) -> _Pause | None:
    pause = _key(choice).get(ledger)
    return pause if pause and pause.setup == _setup(home) else None


def _key(choice: Choice) -> Key[_Pause]:
    return _PAUSE.of(choice.extractor.name, choice.model)


def _setup(home: Home) -> str:
    settings = ModelSettings.load(home)
    server = filter(None, (settings.base_url, settings.base_url_key_file, settings.context_tokens))
    return stable_id(settings.prices, settings.api_key_file, settings.timeout_seconds, *server)


def quota_wait(home: Home, extractor: ModelExtractor) -> Wait | None:
    try:
        reason = too_full(extractor.gauge(home), now())
    except ValueError as error:
        reason = f"the quota gauge cannot be read ({error})"
    return Wait(f"{reason}, so unattended calls wait. To go ahead now: harvest run") if reason else None


def too_full(windows: Iterable[Window], moment: datetime) -> str | None:
    for window in windows:
        used, minutes, resets_at = window
        if resets_at <= moment:
            continue
        name, limit = ("five-hour", _SHORT_PERCENT) if window.is_short else ("weekly", _WEEK_PERCENT)
        if used >= limit:
            return f"{used:.0f}% of the {name} quota is used, and the limit for Harvest is {limit}%"
        elapsed = max(0.0, 100 * (1 - (resets_at - moment) / timedelta(minutes=minutes)))
        if not window.is_short and used > elapsed:
            return f"{used:.0f}% of the weekly quota is used, with only {elapsed:.0f}% of the week gone"
    return None
