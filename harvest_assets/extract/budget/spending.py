"""Makes one call within the budget: pace, reserve, send, settle, and back off when the service falters."""

import time
from collections.abc import Callable
from typing import TypeVar

from harvest_assets.extract.budget.caps import Charge, reserve, settle_call
from harvest_assets.extract.budget.pace import seconds_until_turn
from harvest_assets.extract.budget.pause import end_pause, is_service_fault, start_pause
from harvest_assets.extract.budget.prices import UnknownPrice
from harvest_assets.extract.budget.standing import service_wait
from harvest_assets.extract.models.protocol import Fault, Usage, Wait
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, transaction
from harvest_assets.store.settings.models import ModelSettings

T = TypeVar("T")
_TRIES = 3
_LONGEST_SLEEP = 60  # A longer `retry-after` becomes a pause, so that local results publish meanwhile.


def paid_call(
    home: Home, ledger: Ledger, charge: Charge, send: Callable[[], tuple[T, Usage | None]], unattended: bool
) -> T | Wait:
    """Raises the `Fault` that ended the last try. `wait_after` turns it into a reason to wait."""
    settings, tries = ModelSettings.load(home), 0
    while True:
        call_id = service_wait(home, ledger, charge.choice, unattended) or _reserve_in_turn(home, ledger, charge)
        if isinstance(call_id, Wait):
            return call_id
        try:
            result, usage = send()
        except Fault as fault:
            if not fault.maybe_billed:
                settle_call(ledger, call_id, Usage(), 0)
            sleep = max(fault.retry_after, settings.backoff_seconds * 2**tries)
            tries += 1
            if (
                fault.kind not in ("outage", "overload")
                or fault.maybe_billed
                or tries == _TRIES
                or sleep > _LONGEST_SLEEP
            ):
                raise
            time.sleep(sleep)
        else:
            if usage:
                settle_call(ledger, call_id, usage, charge.usd(usage))
            end_pause(ledger, charge.choice)
            return result


def wait_after(home: Home, ledger: Ledger, charge: Charge, fault: Fault) -> Wait:
    if is_service_fault(fault):
        return start_pause(home, ledger, charge.choice, fault)
    return Wait(f"the request was not answered ({fault})", holds_all=False)


def _reserve_in_turn(home: Home, ledger: Ledger, charge: Charge) -> int | Wait:
    settings = ModelSettings.load(home)
    try:
        charge.usd(charge.worst)
    except UnknownPrice as error:
        raise Fault("bad_setup", str(error)) from error
    while True:
        with transaction(ledger):
            if not (seconds := seconds_until_turn(ledger, settings)):
                return reserve(home, ledger, charge)
        time.sleep(seconds)
