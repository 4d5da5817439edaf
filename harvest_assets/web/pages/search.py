"""Search in lessons, briefs and sessions, and the findings that were left open."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from harvest_assets.curate.search import list_findings, search, search_briefs
from harvest_assets.extract.protocol import LOOKUP_KINDS
from harvest_assets.search.lessons import nearest_lessons
from harvest_assets.search.sessions import Found, Scope, search_sessions
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.lineage import read_lineage
from harvest_assets.web.site import PAGE_ROWS, Paged, asked, day_of, page_number, paged, render, site_of

_AGENTS = "SELECT DISTINCT agent FROM sessions ORDER BY agent"


def results(request: Request) -> Response:
    site, query, project = site_of(request), asked(request, "q") or "", asked(request, "project")
    scope = Scope(project, asked(request, "agent"), day_of(asked(request, "since")), day_of(asked(request, "until")))
    number, found, problem = page_number(request), Found([], 0, False), None
    try:
        if scope.since and scope.until and scope.since > scope.until:
            raise HarvestError("The first day is after the last.")
        if query:
            found = search_sessions(site.home, query, scope, number * PAGE_ROWS)
    except HarvestError as error:
        problem = str(error)
    with read_lineage(site.home) as db:
        words = query if number == 1 and not problem else ""
        lessons, briefs = search(db, words, project), search_briefs(db, words, project)
        nearest = nearest_lessons(db, words, project) if words and not lessons else []
        agents = [agent for (agent,) in db.execute(_AGENTS).fetchall()]
    total = len(found.hits) + found.left_out
    return render(
        request,
        "search.html",
        projects=site.projects(),
        agents=agents,
        query=query,
        scope=scope,
        problem=problem,
        lessons=lessons,
        nearest=nearest,
        briefs=briefs,
        capped=found.capped,
        page=Paged(found.hits[(number - 1) * PAGE_ROWS :], number, -(-total // PAGE_ROWS), total),
    )


def findings(request: Request) -> Response:
    site, kind = site_of(request), asked(request, "kind")
    with read_lineage(site.home) as db:
        rows = list_findings(db, asked(request, "project"), [each for each in LOOKUP_KINDS if kind in (each, None)])
    shown = {"projects": site.projects(), "page": paged(request, rows), "kinds": LOOKUP_KINDS, "kind": kind}
    return render(request, "findings.html", 200, **shown)


ROUTES = [Route("/search", results), Route("/findings", findings)]
