"""The digests as bare pages, which the Dagster UI links to. Each is read from the store when it is asked for."""

from datetime import date

from markdown_it import MarkdownIt
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from harvest_assets.digest import page
from harvest_assets.digest.library import load_digest
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.web.access import Access

# Only these rules, so that no text can become a link, an image or HTML even if its escaping failed.
_MARKDOWN = MarkdownIt("zero").enable(["heading", "list", "emphasis", "backticks", "escape", "entity"])
_PAGE = '<!doctype html><title>Digest of {day}</title><link rel="stylesheet" href="style.css"><main>{body}</main>'
_STYLE = ":root { color-scheme: light dark } main { font: 16px/1.5 system-ui; max-width: 48rem; margin: 2rem auto }"


def digest_pages(home: Home, access: Access) -> Starlette:
    """The digests' pages. They quote transcripts, so unlike the rest of the UI they need the key."""

    def one_day(request: Request) -> Response:
        try:
            day = date.fromisoformat(request.path_params["day"])
        except ValueError:
            return PlainTextResponse("Give the day as YYYY-MM-DD.", 404)
        try:
            return HTMLResponse(_PAGE.format(day=day, body=_MARKDOWN.render(page.render(load_digest(home, day)))))
        except HarvestError as error:
            return PlainTextResponse(str(error), 404)

    routes = [Route("/style.css", lambda _: Response(_STYLE, media_type="text/css")), Route("/{day}", one_day)]
    return Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=access.guard)])
