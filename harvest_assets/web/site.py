"""What every page shares: the store, the templates, paging and form posts."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from harvest_assets.curate.impact import advice
from harvest_assets.curate.scope import UNKNOWN_PROJECT, scope_name
from harvest_assets.deliver.markdown import CODE_SPAN
from harvest_assets.extract.budget.prices import dollars
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.phrases import counted, shortened
from harvest_assets.web.access import Access

PAGE_ROWS = 50
Form = dict[str, str]


class Notice(NamedTuple):
    text: str
    is_error: bool = False
    undo: str | None = None  # The lesson whose latest decision it reports.


class Paged(NamedTuple):
    rows: Sequence[Any]
    number: int
    pages: int
    total: int


@dataclass
class Site:
    home: Home
    access: Access
    dagster_port: int
    notices: list[Notice] = field(default_factory=list)  # Shown once, by the next page.


def site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


def render(request: Request, template: str, status: int = 200, **values: object) -> Response:
    site = site_of(request)
    notices, site.notices = site.notices, []
    return HTMLResponse(
        _TEMPLATES.get_template(template).render(values, site=site, request=request, notices=notices), status
    )


def page_number(request: Request) -> int:
    asked = request.query_params.get("page", "1")
    return max(int(asked), 1) if asked.isdecimal() and len(asked) < 9 else 1


def paged(request: Request, rows: Sequence[Any]) -> Paged:
    pages = max(-(-len(rows) // PAGE_ROWS), 1)
    number = min(page_number(request), pages)
    return Paged(rows[(number - 1) * PAGE_ROWS : number * PAGE_ROWS], number, pages, len(rows))


def posted(action: Callable[[Request, Form], Notice]) -> Callable[[Request], Awaitable[Response]]:
    """An endpoint that checks the form's token, acts, and returns to the page that the form was on."""

    async def endpoint(request: Request) -> Response:
        site = site_of(request)
        form = {name: value for name, value in (await request.form()).items() if isinstance(value, str)}
        if not site.access.accepts_form(form.get("token")):
            raise HTTPException(403, "This form is from an earlier start of the server. Reload the page.")
        try:
            site.notices.append(await run_in_threadpool(action, request, form))
        except HarvestError as error:
            site.notices.append(Notice(str(error), is_error=True))
        own, referer = f"{request.headers['origin']}/", request.headers.get("referer", "")
        return RedirectResponse(referer if referer.startswith(own) else "/", 303)

    return endpoint


def _local(moment: datetime, pattern: str = "%Y-%m-%d") -> str:
    return moment.astimezone().strftime(pattern)


_TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters |= {"counted": counted, "shortened": shortened, "dollars": dollars, "local": _local}
_TEMPLATES.filters |= {"scope": scope_name, "split_at_code": CODE_SPAN.split}
_TEMPLATES.globals |= {"advice": advice, "UNKNOWN_PROJECT": UNKNOWN_PROJECT}
