"""What model calls have cost."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from harvest_assets.extract.budget.caps import today
from harvest_assets.extract.budget.standing import spend_by, spent_on
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.settings.models import BudgetSettings, ExtractorSettings
from harvest_assets.web.site import paged, render, site_of
from harvest_assets.work.chores.model_answers import waiting

_DAYS = 366


def spend(request: Request) -> Response:
    home = site_of(request).home
    budget = BudgetSettings.load(home)
    with open_ledger(home) as ledger:
        periods = [
            ("Today", spent_on(ledger, today()), budget.daily_usd),
            ("This month", spent_on(ledger, today().replace(day=1), today()), budget.monthly_usd),
        ]
        rows, waits = spend_by(ledger, ("day", "project", "model"), _DAYS), list(waiting(home, ledger))
    extractor = ExtractorSettings.load(home).extractor
    return render(
        request,
        "spend.html",
        page=paged(request, rows[::-1]),
        periods=periods,
        waits=waits,
        extractor=extractor,
        budget=budget,
    )


ROUTES = [Route("/spend", spend)]
