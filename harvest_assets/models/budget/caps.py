"""The caps. A call's worst case is charged before it is made, so neither a crash nor a parallel run overshoots."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from harvest_assets.models.budget.prices import Price, dollars
from harvest_assets.models.choice import Choice
from harvest_assets.models.protocol import Billing, Usage, Wait
from harvest_assets.store.clock import now, stamp
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, transaction
from harvest_assets.store.settings.models import BudgetSettings
from harvest_assets.store.state import Key

_LEAST_USD = 1e-9
_allowances: list[tuple[date, int, float]] = []  # At most one: its day, the last call before it, and its amount.
_USED = """
SELECT total(iif(billing = 'usd', usd, 1)) FROM model_calls
WHERE billing = :billing AND day >= :first_day AND call_id > :after_call
"""
_RESERVE = """
INSERT INTO model_calls (started_at, day, purpose, project, extractor, model, billing, usd)
VALUES (?, ?, ?, ?, ?, ?, ?, ?)
"""
_SETTLE = """
UPDATE model_calls SET settled = 1, usd = ?, input_tokens = ?, output_tokens = ?, web_searches = ? WHERE call_id = ?
"""
_NO_BUDGET = {
    "usd": "no budget is set, so no call is made. Set one: harvest config set budget.daily_usd 1",
    "calls": "no budget is set, so no call is made. Set one: harvest config set budget.daily_calls 20",
}


@dataclass(frozen=True)
class Charge:
    """One call, as the ledger sees it."""

    choice: Choice
    purpose: str
    project: str | None
    worst: Usage
    price: Price

    def usd(self, usage: Usage) -> float:
        return self.price.usd(usage) if self.choice.extractor.billing == "usd" else 0.0


@dataclass(frozen=True)
class _Cap:
    key: str
    limit: float
    first_day: date
    renews: str


def today() -> date:
    return now().astimezone().date()


def reserve(home: Home, ledger: Ledger, charge: Charge) -> int | Wait:
    """Charges the worst case, and returns the call's id for `settle_call`. Raises `UnknownPrice`."""
    extractor, usd = charge.choice.extractor, charge.usd(charge.worst)
    with transaction(ledger):
        wait = _cap_wait(home, ledger, extractor.billing, usd)
        _refusal_key(charge.choice, charge.purpose).set(ledger, _Refusal(today(), usd) if wait else None)
        if wait:
            return wait
        call = (charge.purpose, charge.project, extractor.name, charge.choice.model, extractor.billing, usd)
        return ledger.execute(_RESERVE, (stamp(), today().isoformat(), *call)).lastrowid or 0


def settle_call(ledger: Ledger, call_id: int, usage: Usage, usd: float) -> None:
    ledger.execute(_SETTLE, (usd, usage.input_tokens, usage.output_tokens, usage.web_searches, call_id))


def cap_wait(home: Home, ledger: Ledger, choice: Choice, purpose: str) -> Wait | None:
    """Why the caps have no room for the call of this kind that they refused today, or else for any call."""
    refusal = _refusal_key(choice, purpose).get(ledger)
    usd = refusal.usd if refusal and refusal.day == today() else _LEAST_USD
    return _cap_wait(home, ledger, choice.extractor.billing, usd)


@contextmanager
def allowing(ledger: Ledger, amount: float | None) -> Iterator[None]:
    """Lets this many dollars, or calls on a subscription, pass the caps: in this process, and until midnight at most.

    Inside another such block, the outer allowance holds and is not renewed.
    """
    if amount is None or _allowances:
        yield
        return
    (last_call,) = ledger.execute("SELECT coalesce(max(call_id), 0) FROM model_calls").fetchone()
    _allowances.append((today(), last_call, amount))
    try:
        yield
    finally:
        _allowances.clear()


class _Refusal(NamedTuple):
    day: date
    usd: float

    @classmethod
    def parse(cls, text: str) -> "_Refusal":
        day, usd = text.split()
        return cls(date.fromisoformat(day), float(usd))


_REFUSED = Key("model_refused", _Refusal.parse, lambda refusal: f"{refusal.day} {refusal.usd}")


def _refusal_key(choice: Choice, purpose: str) -> Key[_Refusal]:
    """A dear call that no cap has room for, such as a web search, must not hold back the cheap ones."""
    return _REFUSED.of(purpose, choice.model)


def _cap_wait(home: Home, ledger: Ledger, billing: Billing, usd: float) -> Wait | None:
    if billing == "free":
        return None
    caps = _caps(BudgetSettings.load(home), billing)
    if not caps:
        return Wait(_NO_BUDGET[billing])
    needed = usd if billing == "usd" else 1
    for cap in caps:
        used = _used(ledger, billing, cap.first_day)
        if used + needed > cap.limit and needed > _allowance_left(ledger, billing):
            return Wait(_three_choices(cap, billing, used), at_cap=True)
    return None


def _caps(budget: BudgetSettings, billing: Billing) -> list[_Cap]:
    day, month = (today(), "tomorrow"), (today().replace(day=1), "next month")
    periods = {"monthly_usd": month, "daily_usd": day} if billing == "usd" else {"daily_calls": day}
    return [_Cap(key, limit, *period) for key, period in periods.items() if (limit := getattr(budget, key)) is not None]


def _used(ledger: Ledger, billing: Billing, first_day: date, after_call: int = 0) -> float:
    bounds = {"billing": billing, "first_day": first_day.isoformat(), "after_call": after_call}
    return float(ledger.execute(_USED, bounds).fetchone()[0])


def _allowance_left(ledger: Ledger, billing: Billing) -> float:
    for day, last_call, amount in _allowances:
        if day == today():
            return amount - _used(ledger, billing, day, last_call)
    return -1


def _three_choices(cap: _Cap, billing: Billing, used: float) -> str:
    figures = f"{dollars(used)} of {dollars(cap.limit)}" if billing == "usd" else f"{used:.0f} of {cap.limit} calls"
    unit = "DOLLARS" if billing == "usd" else "CALLS"
    return (
        f"the next call could pass budget.{cap.key} ({figures} used). "
        f"Raise the cap (harvest config set budget.{cap.key} {unit}), "
        f"allow more once (harvest run --allow {unit}), or wait until {cap.renews}."
    )
