"""What model calls have cost."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from harvest_assets.models.budget.spending import spend_by, spend_in_words
from harvest_assets.reading.lifecycle import waiting
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.settings.models import ExtractorSettings
from harvest_assets.web.site import asked, paged, render, site_of

_PERIODS = {"30": "The last 30 days", "90": "The last 90 days", "366": "The last year"}


def spend(request: Request) -> Response:
    site, days = site_of(request), request.query_params.get("days", "")
    days = days if days in _PERIODS else "30"
    with open_ledger(site.home) as ledger:
        rows = spend_by(ledger, ("day", "project", "model"), int(days), asked(request, "project"))
        summary, waits = spend_in_words(site.home, ledger, rows), list(waiting(site.home, ledger))
    return render(
        request,
        "spend.html",
        projects=site.projects(),
        page=paged(request, rows[::-1]),
        summary=summary,
        waits=waits,
        extractor=ExtractorSettings.load(site.home).extractor,
        periods=_PERIODS,
        days=days,
    )


ROUTES = [Route("/spend", spend)]
