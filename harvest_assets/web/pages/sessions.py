"""The sessions, and one session's turns."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from harvest_assets.deliver.sessions import list_sessions
from harvest_assets.store.lineage import fetch, read_lineage
from harvest_assets.web.site import Paged, page_number, paged, render, site_of

_PAGE_TURNS = 200
_NUMBERED = """
SELECT turn_id, row_number() OVER (ORDER BY r.subagent, r.day, transcript_id, seq) - 1 AS position
FROM turns t JOIN raw_transcripts r USING (transcript_id) WHERE t.session_id = $id
"""
_POSITION = f"SELECT position FROM ({_NUMBERED}) WHERE turn_id = $turn"
_TURNS = f"""
SELECT t.*, c.tool, c.failed FROM turns t JOIN ({_NUMBERED}) USING (turn_id)
LEFT JOIN (FROM tool_calls WHERE session_id = $id) c USING (turn_id)
WHERE t.session_id = $id AND position // {_PAGE_TURNS} = $page - 1 ORDER BY position
"""
_FINDINGS = "FROM candidates WHERE session_id = $id AND confidence != 'low' ORDER BY ts, candidate_id"


def all_sessions(request: Request) -> Response:
    project = request.query_params.get("project")
    with read_lineage(site_of(request).home) as db:
        sessions = list_sessions(db)
        page = paged(request, [session for session in sessions if not project or session["project"] == project])
    projects = sorted({session["project"] for session in sessions} - {None})
    return render(request, "sessions.html", page=page, projects=projects, project=project)


def one_session(request: Request) -> Response:
    chosen, turn = {"id": request.query_params.get("id")}, request.query_params.get("turn")
    with read_lineage(site_of(request).home) as db:
        if not (sessions := fetch(db, "FROM sessions WHERE session_id = $id", chosen)):
            raise HTTPException(404, "There is no such session. It may have been forgotten.")
        found = fetch(db, _POSITION, chosen | {"turn": turn}) if turn and "page" not in request.query_params else []
        number = found[0]["position"] // _PAGE_TURNS + 1 if found else page_number(request)
        turns, findings = fetch(db, _TURNS, chosen | {"page": number}), fetch(db, _FINDINGS, chosen)
    page = Paged(turns, number, max(-(-sessions[0]["turns"] // _PAGE_TURNS), 1), sessions[0]["turns"])
    return render(request, "session.html", session=sessions[0], page=page, findings=findings, marked=turn)


# The id is the agent's, and may hold any character, so it travels in the query.
ROUTES = [Route("/sessions", all_sessions), Route("/session", one_session)]
