"""Which delivered lessons worked."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from harvest_assets.curate.search import list_lessons
from harvest_assets.deliver.impact import current_impact, has_news
from harvest_assets.store.lineage import read_lineage
from harvest_assets.web.cards import cards_for
from harvest_assets.web.site import asked, paged, render, site_of


def impact(request: Request) -> Response:
    site, project = site_of(request), asked(request, "project")
    impacts = current_impact(site.home, project)
    with read_lineage(site.home) as db:
        lessons = {row["learning_id"]: row for row in list_lessons(db, project, ("promoted",))}
    shown = [impact for impact in impacts if has_news(impact) and impact.learning_id in lessons]
    return render(
        request,
        "impact.html",
        projects=site.projects(),
        page=paged(request, shown),
        lessons=lessons,
        cards=cards_for(site.home),
        undelivered=len(impacts) - len(shown),
    )


ROUTES = [Route("/impact", impact)]
