"""The daily digests."""

import re
from collections.abc import Sequence
from datetime import date
from urllib.parse import urlencode

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from harvest_assets.deliver.digest import page
from harvest_assets.deliver.digest.library import list_days, load_digest
from harvest_assets.web.site import paged, render, site_of

# Only these rules, so that no text can become a link, an image or HTML even if its escaping failed.
_MARKDOWN = MarkdownIt("zero").enable(["heading", "list", "emphasis", "backticks", "escape", "entity"])
_SESSION = re.compile(r"harvest sessions (?P<id>[\w.:-]+) --turn (?P<turn>\w+)")


def _code(_renderer: object, tokens: Sequence[Token], index: int, *_context: object) -> str:
    """The command that opens a piece of evidence becomes a link to it, which cannot lead off this site."""
    text = tokens[index].content
    if found := _SESSION.fullmatch(text):
        return Markup('<a href="/session?{}#t{}">open the session</a>').format(
            urlencode(found.groupdict()), found["turn"]
        )
    return Markup("<code>{}</code>").format(text)


_MARKDOWN.add_render_rule("code_inline", lambda *arguments: str(_code(*arguments)))


def all_digests(request: Request) -> Response:
    return render(request, "digests.html", page=paged(request, list_days(site_of(request).home)))


def one_digest(request: Request) -> Response:
    try:
        day = date.fromisoformat(request.path_params["day"])
    except ValueError as error:
        raise HTTPException(404, "Give the day as YYYY-MM-DD.") from error
    body = Markup(_MARKDOWN.render(page.render(load_digest(site_of(request).home, day))))
    return render(request, "digest.html", day=day, body=body)


ROUTES = [Route("/digests", all_digests), Route("/digests/{day}", one_digest)]
