"""The decisions on a lesson that any page can post, and the pages that prepare a join or a guard."""

from collections.abc import Iterator
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from harvest_assets.curate import decisions
from harvest_assets.curate.audit.report import closest_lessons
from harvest_assets.curate.decisions import Outcome, Seen
from harvest_assets.curate.lesson_commands import commands_in
from harvest_assets.curate.scope import is_unresolved
from harvest_assets.curate.search import published_id, search
from harvest_assets.curate.statements import Statement
from harvest_assets.deliver.agents import TO_TRUST
from harvest_assets.deliver.connect import plan_guard, start_guard
from harvest_assets.deliver.deliveries import publish_deliveries
from harvest_assets.deliver.exports.upkeep import refresh_now
from harvest_assets.deliver.guards import Guard, active_guards, remove_guard, set_guard
from harvest_assets.deliver.pins import pinned_ids, set_pin
from harvest_assets.deliver.sweep import as_written, stating_lines
from harvest_assets.extract.fixes import Commands
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.lineage import Row, fetch, read_lineage
from harvest_assets.store.phrases import shortened
from harvest_assets.web import forms
from harvest_assets.web.forms import Form, posted, typed_in
from harvest_assets.web.pages.rulebook import mark_of, require_as_shown
from harvest_assets.web.site import Notice, Site, asked, render, site_of
from harvest_assets.web.text import line_key, link, project_name

_TO_JOIN = 9
_LESSONS = "FROM learnings WHERE list_contains($ids, learning_id) ORDER BY list_position($ids, learning_id)"


def decide(request: Request, form: Form) -> Notice:
    site, key, seen = site_of(request), request.path_params["lesson"], _seen(form)
    home, other, typed, before = site.home, form.get("other", ""), typed_in(form), _lesson(site.home, key)
    line = None
    match action := request.path_params["action"]:
        case "promote" | "promote-everywhere":
            over, everywhere = form.get("over", "").split(), action != "promote"
            outcome = decisions.promote(home, key, user_scope=everywhere, over=over, text=typed, seen=seen)
            done = f"{'Reworded and promoted' if typed else 'Promoted'} for {project_name(outcome.project)}"
        case "reject":
            line, done = _own_line(site, before), "Retired" if before["status"] == "promoted" else "Rejected"
            outcome = decisions.reject(home, key, seen=seen)
        case "edit":
            line = _own_line(site, before)
            outcome, done = decisions.edit(home, key, form.get("text", ""), seen=seen), "Reworded"
        case "keep-both":
            outcome, done = decisions.keep_both(home, key, other, promoted="promoted" in form, seen=seen), "Both hold"
        case "join":
            outcome, done = decisions.merge(home, key, other, seen=seen), "Joined into"
        case "undo":
            number = form.get("decision", "")
            return _undo(home, key, int(number) if number.isdecimal() and len(number) < 18 else None)
        case _:
            raise HTTPException(404)
    links = list(_links(outcome))
    if line:
        words = as_written(outcome.text, before["project"]) if action == "edit" else ""
        address = link("/diff", project=before["project"], line=line_key(line), text=words)
        links.append((f"{'Change' if words else 'Remove'} its line in {line.path.name}", address))
    took_draft = action in ("promote", "promote-everywhere", "edit")
    return Notice(
        f"{done}: {_lessons_affected(outcome)}{_refresh_exports(home)}",
        undo=lambda: _undo(home, outcome.learning_id, outcome.decision_id),
        subject=outcome.learning_id if took_draft else None,
        links=links,
        leads_to=f"/lessons/{outcome.learning_id}" if action == "join" else None,
    )


def pin(request: Request, form: Form) -> Notice:
    home, pinned = site_of(request).home, "off" not in form
    lesson = _as_seen(home, request.path_params["lesson"], form)
    if pinned and lesson["status"] != "promoted":
        raise HarvestError("Only a promoted lesson can be pinned.")

    def set_to(state: bool) -> str:
        with open_ledger(home) as ledger:
            if state == (lesson["learning_id"] in pinned_ids(ledger)):  # Else its undo would reverse another tab's pin.
                raise HarvestError(f"That lesson is {'pinned' if state else 'unpinned'} already.")
            set_pin(ledger, lesson["learning_id"], state)
        return f"{'Pinned' if state else 'Unpinned'}: {shortened(lesson['text'], 120)}{_refresh_exports(home)}"

    return Notice(set_to(pinned), undo=lambda: Notice(f"Undone. {set_to(not pinned)}"))


def choose_to_join(request: Request) -> Response:
    home, query = site_of(request).home, asked(request, "q")
    lesson = _lesson(home, request.path_params["lesson"])
    with read_lineage(home) as db:
        if query:
            others = [
                row for row in search(db, query, lesson["project"]) if row["learning_id"] != lesson["learning_id"]
            ]
        else:
            others = fetch(db, _LESSONS, {"ids": [key for key, _ in closest_lessons(home, lesson, _TO_JOIN)]})
    return render(request, "join.html", lesson=lesson, others=others[:_TO_JOIN], total=len(others), query=query)


def show_guard(request: Request) -> Response:
    home = site_of(request).home
    lesson = _lesson(home, request.path_params["lesson"])
    guard = _guard_of(home, lesson)
    named = (guard.wrong, guard.right) if guard else commands_in(lesson["text"]) or ("", "")
    wrong, right = asked(request, "wrong") or named[0], asked(request, "right") or named[1]
    plan, problem = None, None
    try:
        with open_ledger(home) as ledger:
            plan = plan_guard(home, ledger, wrong, right) if wrong and right else None
    except HarvestError as error:
        problem = str(error)
    shown = {"lesson": lesson, "guard": guard, "wrong": wrong, "right": right, "plan": plan, "problem": problem}
    return render(request, "guard.html", 200, **shown, diff_mark=mark_of(plan.changes if plan else []))


def guard(request: Request, form: Form) -> Notice:
    home = site_of(request).home
    lesson = _as_seen(home, request.path_params["lesson"], form)
    key, earlier, promotion = lesson["learning_id"], _guard_of(home, lesson), None
    with open_ledger(home) as ledger:
        if "off" in form:
            remove_guard(ledger, key)
            said = f"No longer guarded: {shortened(lesson['text'], 120)}"
        else:
            plan = plan_guard(home, ledger, form.get("wrong", ""), form.get("right", ""))
            require_as_shown(plan.changes, form)
            if lesson["status"] != "promoted":  # A guard holds only while it is.
                promotion = decisions.promote(home, key, seen=_seen(form) or {})
            start_guard(ledger, key, plan)
            said = f"{'Promoted and guarded' if promotion else 'Guarded'}: `{plan.commands.wrong}` is now stopped."
            said += f" {TO_TRUST['codex']}" if plan.needs_trust else ""

    as_left = _guard_of(home, lesson)

    def undo() -> Notice:
        if _guard_of(home, lesson) != as_left:
            raise HarvestError("That lesson's guard has changed since, so nothing was undone.")
        if promotion:
            _undo(home, key, promotion.decision_id)
        with open_ledger(home) as ledger:
            remove_guard(ledger, key)
            if earlier:
                set_guard(ledger, key, Commands(earlier.wrong, earlier.right))
        return Notice(f"Undone: {f'`{earlier.wrong}` is stopped' if earlier else 'the lesson stops no command'}.")

    return Notice(said + _refresh_exports(home), undo=undo, leads_to=f"/lessons/{key}")


def _undo(home: Home, key: str, decision_id: int | None) -> Notice:
    outcome = decisions.undo(home, key, decision_id=decision_id)
    said = f"Undone. It is {outcome.status}: {_lessons_affected(outcome)}{_refresh_exports(home)}"
    return Notice(said, subject=outcome.learning_id, links=list(_links(outcome)))


def _lessons_affected(outcome: Outcome) -> str:
    sentences = [f"“{shortened(outcome.text, 120)}”"]
    for other in outcome.others:
        stays = " for the other projects" if outcome.action == "promote" and other.status == "promoted" else ""
        sentences.append(f"{other.status.capitalize()}{stays}: “{shortened(other.text, 120)}”")
    return " ".join(sentences)


def _links(outcome: Outcome) -> Iterator[tuple[str, str]]:
    yield "Open it", f"/lessons/{outcome.learning_id}"
    for other in outcome.others:
        yield f"Open the {other.status} one", f"/lessons/{other.learning_id}"


def _refresh_exports(home: Home) -> str:
    """Returns what the notice should add."""
    with open_ledger(home) as ledger:
        problems = refresh_now(home, ledger)
        publish_deliveries(home, ledger)
    return "".join(f" An export could not follow: {problem}" for problem in problems)


def _own_line(site: Site, lesson: Row) -> Statement | None:
    """The line of the person's own that says a promoted lesson. Unlike an export, it does not follow by itself."""
    if lesson["status"] != "promoted" or not lesson["project"] or is_unresolved(lesson["project"]):
        return None
    with suppress(OSError):
        line = stating_lines(site.home, site.folder_of(lesson["project"]), [lesson]).get(lesson["learning_id"])
        return line if line and not line.exported else None
    return None


def _seen(form: Form) -> Seen:
    return {pair.partition(":")[0]: pair.partition(":")[2] for pair in form["seen"].split()} if "seen" in form else None


def _lesson(home: Home, key: str) -> Row:
    with read_lineage(home) as db:
        if not (rows := fetch(db, _LESSONS, {"ids": [published_id(db, key)]})):
            raise HarvestError("That is a finding to look up, not a lesson.")
    return rows[0]


def _as_seen(home: Home, key: str, form: Form) -> Row:
    with open_ledger(home) as ledger:
        decisions.require_unchanged(ledger, _seen(form))
    return _lesson(home, key)


def _guard_of(home: Home, lesson: Row) -> Guard | None:
    with open_ledger(home) as ledger:
        return next((found for found in active_guards(ledger) if found.learning_id == lesson["learning_id"]), None)


ROUTES = [
    Route("/undo/{post}", posted(forms.undo), methods=["POST"]),
    Route("/lessons/{lesson}/join", choose_to_join),
    Route("/lessons/{lesson}/guard", show_guard),
    Route("/lessons/{lesson}/guard", posted(guard), methods=["POST"]),
    Route("/lessons/{lesson}/pin", posted(pin), methods=["POST"]),
    Route("/lessons/{lesson}/{action}", posted(decide), methods=["POST"]),
]
