"""Posts: each is done once however often it is sent, says what it did, and can be taken back by itself."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import URL
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from harvest_assets.store.errors import HarvestError
from harvest_assets.store.ids import stable_id
from harvest_assets.web.site import Notice, site_of

_POSTS_KEPT = 1000
Form = dict[str, str]
Action = Callable[[Request, Form], Notice]


def posted(action: Action) -> Callable[[Request], Awaitable[Response]]:
    """An endpoint that checks the form's token, acts, and leads to a page with the notice."""

    async def endpoint(request: Request) -> Response:
        site, fields = site_of(request), (await request.form()).multi_items()
        form: Form = {}
        for name, value in fields:
            if isinstance(value, str):  # Ticked boxes share a name.
                form[name] = f"{form[name]} {value}" if name in form else value.replace("\r\n", "\n")
        if not site.access.accepts_form(form.get("token")):
            raise HTTPException(403, "This form is from an earlier start of the server. Go back and reload the page.")
        # A double click sends the same form from the same view twice. Both get the first one's notice.
        post_id = stable_id(request.url.path, form.get("view") or secrets.token_hex(), sorted(form.items()))
        if post_id not in site.posts:
            site.posts[post_id] = asyncio.create_task(run_in_threadpool(_attempt, action, request, form))
        notice = await asyncio.shield(site.posts[post_id])  # The browser drops the first request.
        for old in list(site.posts)[:-_POSTS_KEPT]:
            del site.posts[old]
        own, referer = f"{request.headers['origin']}/", request.headers.get("referer", "")
        onward = notice.leads_to or (referer if referer.startswith(own) else "/")
        return RedirectResponse(URL(onward).include_query_params(said=post_id), 303)

    return endpoint


def undo(request: Request, _form: Form) -> Notice:
    notice = site_of(request).notice(request.path_params["post"])
    if not (notice and notice.undo):
        raise HarvestError("That can no longer be undone from here. A lesson's own page lists its decisions.")
    return notice.undo()


def _attempt(action: Action, request: Request, form: Form) -> Notice:
    try:
        return action(request, form)
    except (HarvestError, OSError) as error:
        return Notice(str(error), is_error=True, subject=request.path_params.get("lesson"), typed=typed_in(form))


def typed_in(form: Form) -> str | None:
    """The editor's text, or None if the editor holds what it was given."""
    text = form.get("text")
    return None if text is None or stable_id(text.strip()) == form.get("given") else text
