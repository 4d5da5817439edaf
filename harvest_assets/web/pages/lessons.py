"""All lessons, and one lesson with its provenance and its recurrences."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from harvest_assets.curate.impact import History, impact_of
from harvest_assets.curate.search import CONFIDENCES, list_lessons, search, why
from harvest_assets.deliver.impact import catch_up
from harvest_assets.store.lineage import Row, fetch, read_lineage
from harvest_assets.web import drawing
from harvest_assets.web.cards import cards_for
from harvest_assets.web.site import paged, render, site_of

_STATUSES = ("promoted", "pending", "rejected", "expired", "superseded")
_FILTERS = ("project", "status", "kind", "category", "confidence")
_DELIVERIES = "FROM deliveries WHERE learning_id = $id ORDER BY delivered_at"


def all_lessons(request: Request) -> Response:
    query = request.query_params.get("q", "").strip()
    chosen = {name: value for name in _FILTERS if (value := request.query_params.get(name))}
    with read_lineage(site_of(request).home) as db:
        every = list_lessons(db, statuses=_STATUSES, lowest_confidence=CONFIDENCES[-1])
        found = search(db, query) if query else every
    matching = [row for row in found if all(_has(row, name, value) for name, value in chosen.items())]
    shown = matching if query or chosen.keys() & {"status", "confidence"} else list(filter(_is_shown_unasked, matching))
    options = {name: sorted({row[name] for row in every} - {None}) for name in _FILTERS}
    hidden = len(matching) - len(shown)
    return render(
        request, "lessons.html", page=paged(request, shown), query=query, chosen=chosen, options=options, hidden=hidden
    )


def one_lesson(request: Request) -> Response:
    home = site_of(request).home
    catch_up(home)
    with read_lineage(home) as db:
        trace = why(db, request.path_params["lesson"])
        if trace.learning is None:
            raise HTTPException(404, "That is a finding to look up, not a lesson.")
        impact = impact_of(trace.learning, History(db), fetch(db, _DELIVERIES, {"id": trace.learning["learning_id"]}))
    pictures = {"graph": drawing.provenance_graph(trace, trace.learning), "timeline": drawing.timeline(impact)}
    cards = cards_for(home, [trace.learning])
    return render(request, "lesson.html", 200, trace=trace, impact=impact, cards=cards, drawing=drawing, **pictures)


def _has(lesson: Row, name: str, value: str) -> bool:
    """A project's lessons include those for all projects."""
    return bool(lesson[name] == value or (name == "project" and lesson[name] is None))


def _is_shown_unasked(lesson: Row) -> bool:
    return bool(lesson["status"] == "promoted" or (lesson["status"] == "pending" and lesson["confidence"] != "low"))


ROUTES = [Route("/lessons", all_lessons), Route("/lessons/{lesson}", one_lesson)]
