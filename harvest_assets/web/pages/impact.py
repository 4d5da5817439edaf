"""Which delivered lessons worked."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from harvest_assets.curate.impact.measure import measure_impact
from harvest_assets.store.lineage import read_lineage
from harvest_assets.web.site import paged, render, site_of


def impact(request: Request) -> Response:
    with read_lineage(site_of(request).home) as db:
        impacts = measure_impact(db)
    delivered = [impact for impact in impacts if impact.delivered_at]
    return render(request, "impact.html", page=paged(request, delivered), undelivered=len(impacts) - len(delivered))


ROUTES = [Route("/impact", impact)]
