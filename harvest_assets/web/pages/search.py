"""Search in lessons, briefs and sessions, the findings that are open, and one session's turns."""

from contextlib import suppress
from itertools import groupby

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from harvest_assets.curate.search import list_findings, search, search_briefs
from harvest_assets.extract.protocol import LOOKUP_KINDS
from harvest_assets.search.lessons import nearest_lessons
from harvest_assets.search.reading import list_sessions, read_session
from harvest_assets.search.sessions import Found, Scope, search_sessions
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.lineage import Row, fetch, read_lineage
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


# The sessions, and one session's turns.

_PAGE_TURNS = 200
_FINDINGS = """
SELECT DISTINCT ON (coalesce(learning_id, candidate_id)) c.kind, coalesce(l.text, c.text) AS text, learning_id, turn_id
FROM candidates c LEFT JOIN learnings l USING (learning_id)
WHERE session_id = $id AND coalesce(l.confidence, c.confidence) != 'low' ORDER BY ts, candidate_id
"""


def all_sessions(request: Request) -> Response:
    site = site_of(request)
    with read_lineage(site.home) as db:
        sessions = list_sessions(db, asked(request, "project"))
    shown = [session for session in sessions if "all" in request.query_params or not session["subagent"]]
    hidden = len(sessions) - len(shown)
    return render(request, "sessions.html", page=paged(request, shown), hidden=hidden, projects=site.projects())


def one_session(request: Request) -> Response:
    session_id, turn, number = request.query_params.get("id", ""), asked(request, "turn"), page_number(request)
    marked = None
    with read_lineage(site_of(request).home) as db:
        with suppress(HarvestError):  # A turn that is gone still opens its session.
            if turn and (place := read_session(db, session_id, turn, 0, 0)):
                marked = place.turn_id
                number = number if "page" in request.query_params else place.earlier // _PAGE_TURNS + 1
        start = (number - 1) * _PAGE_TURNS
        opened = read_session(db, session_id, None, -start, start + _PAGE_TURNS - 1)  # Counted from the first turn.
        findings = fetch(db, _FINDINGS, {"id": session_id})
    total = opened.session["turns"]
    return render(
        request,
        "session.html",
        session=opened.session,
        page=Paged(opened.turns, number, max(-(-total // _PAGE_TURNS), 1), total),
        runs=[(voice, list(turns)) for voice, turns in groupby(opened.turns, _voice)],
        findings=findings,
        marked=marked,
    )


def _voice(turn: Row) -> str:
    """The person's own turns and the agent's messages are read. The rest is a log, and is folded."""
    if turn["action"] or turn["speaker"] == "human":
        return "person"
    return "agent" if (turn["speaker"], turn["kind"]) == ("assistant", "message") else "log"


ROUTES = [
    Route("/search", results),
    Route("/findings", findings),
    Route("/sessions", all_sessions),
    Route("/session", one_session),
]
