"""The research queue, and the quarantined briefs with their sources."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from harvest_assets.curate.briefs import list_briefs, list_targets, source_label
from harvest_assets.research.decisions import approve, discard
from harvest_assets.store.lineage import read_lineage
from harvest_assets.store.tables.research import CRITERIA
from harvest_assets.web.site import Form, Notice, paged, posted, render, site_of

_QUARANTINED_SHOWN = 10
_DECISIONS = {"approve": (approve, "Ingested the brief."), "discard": (discard, "Discarded the brief.")}


def research(request: Request) -> Response:
    with read_lineage(site_of(request).home) as db:
        targets, quarantined = list_targets(db), list_briefs(db, "quarantined")
    shown = [brief | {"label": source_label(brief)} for brief in quarantined[:_QUARANTINED_SHOWN]]
    return render(
        request,
        "research.html",
        page=paged(request, targets),
        briefs=shown,
        quarantined=len(quarantined),
        criteria=CRITERIA,
    )


def decide(request: Request, form: Form) -> Notice:
    if (action := request.path_params["action"]) not in _DECISIONS:
        raise HTTPException(404)
    act, done = _DECISIONS[action]
    act(site_of(request).home, request.path_params["brief"])
    return Notice(done)


ROUTES = [Route("/research", research), Route("/research/{brief}/{action}", posted(decide), methods=["POST"])]
