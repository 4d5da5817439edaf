"""What every page shares: the store, the chosen project, the templates and paging."""

import secrets
from asyncio import Task
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from harvest_assets.curate.scope import UNRESOLVED
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.lineage import read_lineage
from harvest_assets.store.projects import checkout_of, project_of
from harvest_assets.web import text
from harvest_assets.web.access import Access

PAGE_ROWS = 50
_PROJECTS = """
SELECT project FROM (SELECT project, ended_at FROM sessions UNION ALL SELECT project, NULL FROM learnings)
WHERE NOT starts_with(project, $unresolved) GROUP BY project ORDER BY max(ended_at) DESC NULLS LAST, project
"""


class Notice(NamedTuple):
    """What a post did, or why it did nothing."""

    text: str
    is_error: bool = False
    undo: Callable[[], "Notice"] | None = None  # Takes back exactly this.
    subject: str | None = None  # The card that it is about. Unless it is an error, that card's draft was taken.
    links: Sequence[tuple[str, str]] = ()  # Each a label and an address.
    typed: str | None = None  # What was typed, and could not be saved.
    leads_to: str | None = None  # By default, the page that the form was on.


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
    # The page that follows a post names it in its address, so a notice belongs to one tab and survives a reload.
    posts: dict[str, Task[Notice]] = field(default_factory=dict)

    def notice(self, post_id: str | None) -> Notice | None:
        post = self.posts.get(post_id or "")
        return post.result() if post and post.done() and not post.exception() else None

    def projects(self) -> list[str]:
        """The one that was last worked in is first."""
        with read_lineage(self.home) as db:
            return [project for (project,) in db.execute(_PROJECTS, {"unresolved": UNRESOLVED}).fetchall()]

    def project_here(self) -> str:
        with open_ledger(self.home) as ledger:
            return project_of(ledger, ".")

    def folder_of(self, project: str) -> str:
        """Whose files are read and written: the checkout in which the server was started, if it is of this project."""
        if project not in self.projects():
            raise HTTPException(404, f"Harvest knows no project {project}.")
        with open_ledger(self.home) as ledger:
            return checkout_of(ledger, ".") if project_of(ledger, ".") == project else project


def site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


def asked(request: Request, name: str) -> str | None:
    return request.query_params.get(name, "").strip() or None


def day_of(typed: str | None) -> date | None:
    try:
        return date.fromisoformat(typed) if typed else None
    except ValueError as error:
        raise HTTPException(404, "Give the day as YYYY-MM-DD.") from error


def render(request: Request, template: str, status: int = 200, **values: object) -> Response:
    site = site_of(request)
    shared = {
        "site": site,
        "request": request,
        "project": asked(request, "project"),
        "notice": site.notice(asked(request, "said")),
        "view": secrets.token_hex(8),
    }
    return HTMLResponse(_TEMPLATES.get_template(template).render(shared | values), status)


def page_number(request: Request) -> int:
    number = request.query_params.get("page", "1")
    return max(int(number), 1) if number.isdecimal() and len(number) < 9 else 1


def paged(request: Request, rows: Sequence[Any]) -> Paged:
    pages = max(-(-len(rows) // PAGE_ROWS), 1)
    number = min(page_number(request), pages)
    return Paged(rows[(number - 1) * PAGE_ROWS : number * PAGE_ROWS], number, pages, len(rows))


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=text.without_controls,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= text.FILTERS
_TEMPLATES.globals |= text.GLOBALS
