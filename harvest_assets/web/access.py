"""Only the person who started the server can read the page or post to it.

The Host check stops DNS rebinding. The session cookie, set by the printed link, keeps out the machine's other
users. Browsers send that cookie to every port of the host, so a post also needs the right Origin and a form token.
"""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response

HOST = "127.0.0.1"
MAX_POST_BYTES = 100_000
_NO_KEY = (
    "Open the link that `harvest web` or `harvest ui` printed: "
    "it holds the key to this page, and each start has a new one.\n"
    "Nothing was changed. Text that you had typed is kept in this browser, and will be in its place."
)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src data:; form-action 'self'; "
        "frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Access:
    port: int
    session_token: str = field(default_factory=secrets.token_urlsafe)
    form_token: str = field(default_factory=secrets.token_urlsafe)

    @property
    def link(self) -> str:
        return f"http://{HOST}:{self.port}/?token={self.session_token}"

    def accepts_form(self, token: object) -> bool:
        return _matches(token, self.form_token)

    async def guard(self, request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        response = self._answer_instead(request) or await call_next(request)
        response.headers.update(_HEADERS)
        return response

    def _answer_instead(self, request: Request) -> Response | None:
        host, cookie = request.headers.get("host"), f"harvest-{self.port}"
        if host not in (f"{HOST}:{self.port}", f"localhost:{self.port}"):
            return PlainTextResponse("Harvest answers on loopback addresses only.", 403)
        if request.method == "GET" and _matches(request.query_params.get("token"), self.session_token):
            welcome = RedirectResponse("/", 303)
            welcome.set_cookie(cookie, self.session_token, httponly=True, samesite="strict")
            return welcome
        if not _matches(request.cookies.get(cookie), self.session_token):
            return PlainTextResponse(_NO_KEY, 403)
        if request.method in ("GET", "HEAD"):
            return None
        if request.headers.get("origin") != f"http://{host}":
            return PlainTextResponse("Only Harvest's own page may post here.", 403)
        length = request.headers.get("content-length", "")
        if not length.isdigit() or int(length) > MAX_POST_BYTES:
            return PlainTextResponse(f"A post may hold at most {MAX_POST_BYTES:,} bytes.", 413)
        return None


def _matches(given: object, expected: str) -> bool:
    return isinstance(given, str) and secrets.compare_digest(given.encode(errors="replace"), expected.encode())
