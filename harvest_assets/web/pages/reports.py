"""The pages that report: digests, which delivered lessons worked, and what model calls have cost."""

import re
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from harvest_assets.curate.search import list_lessons
from harvest_assets.deliver.impact import current_impact, has_news
from harvest_assets.digest import page
from harvest_assets.digest.library import chosen_digest, list_days
from harvest_assets.models.budget import spend_by, spend_in_words
from harvest_assets.reading.lifecycle import waiting
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.lineage import read_lineage
from harvest_assets.store.settings.sections import ExtractorSettings
from harvest_assets.web.cards import cards_for
from harvest_assets.web.site import asked, day_of, paged, render, site_of
from harvest_assets.web.text import link, session_link

# The digest of a day or a period.

# Only these rules, so that no text can become a link, an image or HTML even if its escaping failed.
_MARKDOWN = MarkdownIt("zero").enable(["heading", "list", "emphasis", "backticks", "escape", "entity"])
_SESSION = re.compile(r"harvest sessions (?P<id>[\w.:-]+) --turn (?P<turn>\w+)")
_LESSON = re.compile(r"(?:harvest (?P<verb>edit|reject|guard) )?(?P<id>[0-9a-f]+)")
_BRIEF = re.compile(r"harvest research show (?P<id>[0-9a-f]+)")
_PAGES = {"harvest review": "/review", "harvest lessons": "/lessons", "harvest research list": "/research"}


def _code(_renderer: object, tokens: Sequence[Token], index: int, _options: object, known: Mapping[str, Any]) -> str:
    """An id, or a command that opens something, becomes a link to it, which cannot lead off this site."""
    text, anchor = tokens[index].content, Markup('<a class="opens" href="{}">{}</a>')
    code = Markup("<code>{}</code>").format(text)
    if found := _SESSION.fullmatch(text):
        return str(anchor.format(session_link(found["id"], found["turn"]), "open the session"))
    if (found := _LESSON.fullmatch(text)) and found["id"] in known.get("lessons", ()):
        return str(anchor.format(f"/lessons/{found['id']}", found["verb"] or "open the lesson"))
    if known and (found := _BRIEF.fullmatch(text)):
        return str(anchor.format(f"/research/{found['id']}", "open the brief"))
    if known and text in _PAGES:
        return str(anchor.format(link(_PAGES[text], project=known["project"]), code))
    return str(code)


_MARKDOWN.add_render_rule("code_inline", _code)


def period(request: Request) -> Response:
    return _digest(request, day_of(asked(request, "since")), day_of(asked(request, "until")))


def one_day(request: Request) -> Response:
    return _digest(request, None, day_of(request.path_params["day"]))


def _digest(request: Request, since: date | None, until: date | None) -> Response:
    site, project = site_of(request), asked(request, "project")
    days, body, problem = list_days(site.home, project), Markup(), None
    try:
        if days or since or until:
            digest = chosen_digest(site.home, since, until, project)
            with read_lineage(site.home) as db:
                lessons = {key for (key,) in db.execute("SELECT learning_id FROM learnings").fetchall()}
            body = Markup(_MARKDOWN.render(page.render(digest), {"lessons": lessons, "project": project}))
            since, until = digest.since or digest.day, digest.day
    except HarvestError as error:
        problem = str(error)
    shown = {"body": body, "problem": problem, "since": since, "until": until, "page": paged(request, days)}
    shown["first"] = days[-1].day if days else None
    return render(request, "digest.html", 404 if problem else 200, projects=site.projects(), **shown)


# Which delivered lessons worked.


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


# What model calls have cost.

_PERIODS = {"30": "The last 30 days", "90": "The last 90 days", "366": "The last year"}


def spend(request: Request) -> Response:
    site, days = site_of(request), request.query_params.get("days", "")
    days = days if days in _PERIODS else "30"
    with open_ledger(site.home) as ledger:
        rows = spend_by(ledger, ("day", "project", "model"), int(days), asked(request, "project"))
        summary, waits = spend_in_words(site.home, ledger, rows), list(waiting(site.home, ledger))
    return render(
        request,
        "spend.html",
        projects=site.projects(),
        page=paged(request, rows[::-1]),
        summary=summary,
        waits=waits,
        extractor=ExtractorSettings.load(site.home).extractor,
        periods=_PERIODS,
        days=days,
    )


ROUTES = [Route("/digests", period), Route("/digests/{day}", one_day), Route("/impact", impact), Route("/spend", spend)]
