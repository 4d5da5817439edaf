"""Where the budget stands, from the ledger alone: quick enough for `status` and the digest."""

from dataclasses import dataclass
from datetime import date

from harvest_assets.extract.budget.caps import cap_wait
from harvest_assets.extract.budget.pause import pause_wait
from harvest_assets.extract.budget.quota import quota_wait
from harvest_assets.extract.models.choice import Choice
from harvest_assets.extract.models.protocol import Wait
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger


@dataclass(frozen=True)
class Spent:
    calls: int
    usd: float


def spent_on(ledger: Ledger, day: date, last_day: date | None = None) -> Spent:
    days = (day.isoformat(), (last_day or day).isoformat())
    return Spent(
        *ledger.execute("SELECT count(*), total(usd) FROM model_calls WHERE day BETWEEN ? AND ?", days).fetchone()
    )


def why_calls_wait(home: Home, ledger: Ledger, choice: Choice, unattended: bool = True) -> Wait | None:
    """What keeps every call from being made now. At a cap, the reason gives the three choices."""
    return cap_wait(home, ledger, choice.extractor.billing) or service_wait(home, ledger, choice, unattended)


def service_wait(home: Home, ledger: Ledger, choice: Choice, unattended: bool) -> Wait | None:
    if lacking := choice.extractor.lacks(home):
        return Wait(lacking)
    return pause_wait(home, ledger, choice, unattended) or (quota_wait(home, choice.extractor) if unattended else None)
