"""The review queue."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from harvest_assets.curate.review import each_conflict_once, next_to_review, waiting_lessons
from harvest_assets.store.lineage import read_lineage
from harvest_assets.web.cards import cards_for
from harvest_assets.web.site import asked, render, site_of


def queue(request: Request) -> Response:
    site, project = site_of(request), asked(request, "project")
    skipped, widened = request.query_params.get("skip", "").split(), "all" in request.query_params
    confidence = "low" if widened else "medium"
    best = next_to_review(site.home, project, confidence=confidence, stale=widened, skipped=skipped)
    lessons = [card.learning for card in best]
    with read_lineage(site.home) as db:
        waiting = waiting_lessons(db, project, confidence, widened)
        held_back = len(waiting_lessons(db, project, "low", stale=True)) - len(waiting)
    seen = [*skipped, *(row["learning_id"] for row in lessons)]
    return render(
        request,
        "review.html",
        projects=site.projects(),
        lessons=lessons,
        cards=cards_for(site.home, lessons),
        waiting=len(waiting),
        held_back=held_back,
        skipped=skipped,
        seen=seen,
        later=sum(row["learning_id"] not in seen for row in each_conflict_once(waiting)),
    )


ROUTES = [Route("/review", queue)]
