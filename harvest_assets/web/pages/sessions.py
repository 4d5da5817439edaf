"""The sessions, and one session's turns."""

from contextlib import suppress
from itertools import groupby

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from harvest_assets.search.reading import list_sessions, read_session
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.lineage import Row, fetch, read_lineage
from harvest_assets.web.site import Paged, asked, page_number, paged, render, site_of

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


ROUTES = [Route("/sessions", all_sessions), Route("/session", one_session)]
