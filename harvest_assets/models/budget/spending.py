"""Where the budget stands, from the ledger alone: quick enough for `status` and the digest."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from harvest_assets.models.budget.caps import cap_wait, today
from harvest_assets.models.budget.prices import dollars
from harvest_assets.models.budget.waits import pause_wait, quota_wait
from harvest_assets.models.choice import NO_MODEL, Choice, chosen_model
from harvest_assets.models.protocol import Wait
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.misspellings import misspelt
from harvest_assets.store.notify import notify
from harvest_assets.store.phrases import counted
from harvest_assets.store.settings.models import BudgetSettings
from harvest_assets.store.state import Key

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
