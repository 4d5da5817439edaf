"""What stands between a model call and a bill: prices, caps, pace, pauses and quota gauges."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

import msgspec

from harvest_assets.models.choice import NO_MODEL, Choice, chosen_model
from harvest_assets.models.prices import Price, dollars
from harvest_assets.models.protocol import Billing, Fault, ModelExtractor, Usage, Wait, Window
from harvest_assets.store.clock import now, stamp
from harvest_assets.store.config_file import misspelt
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger, transaction
from harvest_assets.store.notify import notify
from harvest_assets.store.phrases import counted
from harvest_assets.store.settings.sections import BudgetSettings, ModelSettings
from harvest_assets.store.state import Key, json_key

# The caps. A call's worst case is charged before it is made, so neither a crash nor a parallel run overshoots.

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


def unlabel_calls(ledger: Ledger, project: str | None) -> None:
    """What a forgotten project spent still counts against the caps."""
    ledger.execute("UPDATE model_calls SET project = NULL WHERE project = ?", (project,))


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


# When a call must wait although the caps have room: for its turn, after a fault, or to spare a subscription.
#
# The ledger holds the start times and the pauses, so they hold across threads, processes and a timer's ticks.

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


def poll_batches_at(ledger: Ledger, moment: str) -> None:
    ledger.execute("UPDATE model_batches SET poll_at = ?", (moment,))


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


# Where the budget stands, from the ledger alone: quick enough for `status` and the digest.

_NOTIFIED = Key("model_cap_notified_on", date.fromisoformat)
_SPEND_BY = """
SELECT {groups}, count(*) AS calls, sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens,
    round(total(usd), 6) AS usd, round(total(usd * (1 - settled)), 6) AS reserved_usd
FROM model_calls WHERE day > :before AND (:project IS NULL OR project = :project) GROUP BY {groups} ORDER BY {groups}
"""


@dataclass(frozen=True)
class Spent:
    calls: int
    usd: float


def spent_on(ledger: Ledger, day: date, last_day: date | None = None) -> Spent:
    days = (day.isoformat(), (last_day or day).isoformat())
    return Spent(
        *ledger.execute("SELECT count(*), total(usd) FROM model_calls WHERE day BETWEEN ? AND ?", days).fetchone()
    )


def spend_by(ledger: Ledger, groups: Sequence[str], days: int, project: str | None = None) -> list[dict[str, Any]]:
    """`groups` are columns of `model_calls`."""
    bounds = {"before": (today() - timedelta(days=days)).isoformat(), "project": project}
    return [dict(row) for row in ledger.execute(_SPEND_BY.format(groups=", ".join(groups)), bounds)]


def spend_in_words(home: Home, ledger: Ledger, rows: Sequence[dict[str, Any]]) -> list[str]:
    """Today and this month against their caps, then what qualifies these `rows` of `spend_by`."""
    budget, sentences = BudgetSettings.load(home), []
    day, month = spent_on(ledger, today()), spent_on(ledger, today().replace(day=1), today())
    for period, spent, cap in (("Today", day, budget.daily_usd), ("This month", month, budget.monthly_usd)):
        limit = "no cap" if cap is None else f"cap {dollars(cap)}"
        sentences.append(f"{period}: {counted(spent.calls, 'call')}, {dollars(spent.usd)} ({limit}).")
    if budget.daily_calls is not None:
        sentences.append(f"On a subscription: at most {counted(budget.daily_calls, 'call')} a day.")
    elif budget.daily_usd is None and budget.monthly_usd is None:
        sentences.append("With no cap set, no call is made.")
    if reserved := sum(row["reserved_usd"] for row in rows):
        sentences.append(
            f"{dollars(reserved)} of the cost is a worst case, for open batches and calls that were cut off."
        )
    return sentences


def why_calls_wait(home: Home, ledger: Ledger, choice: Choice, purpose: str, unattended: bool = True) -> Wait | None:
    """What keeps the calls for this purpose from being made now. At a cap, the reason gives the three choices."""
    return cap_wait(home, ledger, choice, purpose) or service_wait(home, ledger, choice, unattended)


def service_wait(home: Home, ledger: Ledger, choice: Choice, unattended: bool) -> Wait | None:
    chosen = chosen_model(home)  # Read before each call: a long run must stop when the user turns it off.
    if not chosen or chosen.extractor.name != choice.extractor.name:
        return NO_MODEL
    if lacking := misspelt(home) or choice.extractor.lacks(home):
        return Wait(lacking)
    return pause_wait(home, ledger, choice, unattended) or (quota_wait(home, choice.extractor) if unattended else None)


def notify_at_cap(home: Home, ledger: Ledger, wait: Wait | None) -> None:
    """Sends a notification once a day, however many runs meet the cap."""
    if wait and wait.at_cap and _NOTIFIED.get(ledger) != today():
        _NOTIFIED.set(ledger, today())
        for problem in notify(home, "Harvest has paused at its budget", f"Model work waits: {wait.reason}"):
            logging.getLogger(__name__).warning(problem)
