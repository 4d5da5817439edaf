"""The review queue, and the decisions that any page can post."""

from collections.abc import Callable

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from harvest_assets.curate import decisions
from harvest_assets.curate.decisions import Outcome
from harvest_assets.curate.review import cards_of, next_to_review, waiting_lessons
from harvest_assets.store.home import Home
from harvest_assets.store.lineage import read_lineage
from harvest_assets.store.phrases import shortened
from harvest_assets.web.site import Form, Notice, posted, render, site_of

_DECISIONS: dict[str, tuple[str, Callable[[Home, str, Form], Outcome]]] = {
    "promote": ("Promoted", lambda home, key, form: decisions.promote(home, key, over=form.get("over", "").split())),
    "promote-everywhere": ("Promoted everywhere", lambda home, key, _: decisions.promote(home, key, user_scope=True)),
    "reject": ("Rejected", lambda home, key, _: decisions.reject(home, key)),
    "edit": ("Reworded", lambda home, key, form: decisions.edit(home, key, form.get("text", ""))),
    "keep-both": (
        "Kept beside the other",
        lambda home, key, form: decisions.keep_both(home, key, form.get("other", "")),
    ),
    "undo": ("Undone", lambda home, key, _: decisions.undo(home, key)),
}


def queue(request: Request) -> Response:
    home, skipped = site_of(request).home, request.query_params.get("skip", "").split()
    widened = "all" in request.query_params
    confidence = "low" if widened else "medium"
    cards = next_to_review(home, confidence=confidence, stale=widened, skipped=skipped)
    with read_lineage(home) as db:
        waiting = len(waiting_lessons(db, confidence=confidence, stale=widened))
        held_back = len(waiting_lessons(db, confidence="low", stale=True)) - waiting
        rivals = {card.learning["learning_id"]: cards_of(db, card.rivals) for card in cards if card.rivals}
    counts = {"waiting": waiting, "held_back": held_back}
    return render(request, "review.html", 200, cards=cards, rivals=rivals, skipped=skipped, **counts)


def decide(request: Request, form: Form) -> Notice:
    if (action := request.path_params["action"]) not in _DECISIONS:
        raise HTTPException(404)
    done, act = _DECISIONS[action]
    outcome = act(site_of(request).home, request.path_params["lesson"], form)
    return Notice(f"{done}: {shortened(outcome.text, 120)}", undo=None if action == "undo" else outcome.learning_id)


ROUTES = [Route("/", queue), Route("/lessons/{lesson}/{action}", posted(decide), methods=["POST"])]
