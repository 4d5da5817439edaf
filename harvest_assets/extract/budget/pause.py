"""After a fault of the service, all calls pause, so that a timer does not knock again at every tick."""

from datetime import datetime, timedelta

import msgspec

from harvest_assets.extract.models.choice import Choice
from harvest_assets.extract.models.protocol import Fault, Wait
from harvest_assets.store.clock import now
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger, get_state, set_state
from harvest_assets.store.settings.models import ModelSettings

_FIRST_MINUTES = {"outage": 5, "overload": 5, "spend_limit": 120}
_LONGEST = timedelta(hours=12)
_CAUSES = {
    "outage": "the model service cannot be reached ({})",
    "overload": "the model service is overloaded or limits the rate ({})",
    "bad_key": "the key or login was refused ({}). Mend it",
    "spend_limit": "the account is at its provider's limit ({}). Raise it there, or wait",
    "bad_setup": "{}",
}


class _Pause(msgspec.Struct):
    reason: str
    setup: str  # The pause ends when the settings that may have caused it change.
    until: datetime
    not_before: datetime  # From `retry-after`. It binds a run that the user starts, too.
    in_a_row: int


def is_service_fault(fault: Fault) -> bool:
    return fault.kind in _CAUSES


def start_pause(home: Home, ledger: Ledger, choice: Choice, fault: Fault) -> Wait:
    earlier = _read(home, ledger, choice)
    in_a_row = earlier.in_a_row + 1 if earlier else 0
    asked = min(timedelta(seconds=fault.retry_after), _LONGEST)
    length = min(timedelta(minutes=_FIRST_MINUTES.get(fault.kind, 60)) * 2 ** min(in_a_row, 10), _LONGEST)
    reason = _CAUSES.get(fault.kind, "the service rejected the request ({})").format(fault)
    pause = _Pause(reason, _setup(home), now() + max(length, asked), now() + asked, in_a_row)
    set_state(ledger, _key(choice), msgspec.json.encode(pause).decode())
    return _wait(pause)


def end_pause(ledger: Ledger, choice: Choice) -> None:
    set_state(ledger, _key(choice), None)


def pause_wait(home: Home, ledger: Ledger, choice: Choice, unattended: bool) -> Wait | None:
    pause = _read(home, ledger, choice)
    return _wait(pause) if pause and now() < (pause.until if unattended else pause.not_before) else None


def _wait(pause: _Pause) -> Wait:
    if now() < pause.not_before:
        return Wait(f"{pause.reason}. It asked for a rest until {pause.not_before.astimezone():%H:%M}.")
    return Wait(f"{pause.reason}. The next try is at {pause.until.astimezone():%H:%M}, or now with: harvest run")


def _read(home: Home, ledger: Ledger, choice: Choice) -> _Pause | None:
    stored = get_state(ledger, _key(choice))
    pause = msgspec.json.decode(stored, type=_Pause) if stored else None
    return pause if pause and pause.setup == _setup(home) else None


def _key(choice: Choice) -> str:
    return f"model_pause {choice.extractor.name} {choice.model}"


def _setup(home: Home) -> str:
    settings = ModelSettings.load(home)
    server = filter(None, (settings.base_url, settings.base_url_key_file, settings.context_tokens))
    return stable_id(settings.prices, settings.api_key_file, settings.timeout_seconds, *server)
