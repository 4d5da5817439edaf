"""Serves the pages on loopback."""

import socket
from collections.abc import Callable

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from harvest_assets.store.discovery import modules_in
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.web.access import Access
from harvest_assets.web.site import Site, render


def _app(site: Site) -> Starlette:
    routes = [route for page in modules_in("harvest_assets.web.pages") for route in page.ROUTES]
    app = Starlette(
        routes=[*routes, Mount("/static", StaticFiles(packages=[("harvest_assets.web", "static")]))],
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=site.access.guard)],
        exception_handlers={HarvestError: _problem, HTTPException: _problem},
    )
    app.state.site = site
    return app


def serve(home: Home, listener: socket.socket, dagster_port: int, on_ready: Callable[[str], object]) -> None:
    """`on_ready` gets the link that opens the page."""
    access = Access(listener.getsockname()[1])
    server = uvicorn.Server(uvicorn.Config(_app(Site(home, access, dagster_port)), log_level="warning"))
    on_ready(access.link)
    server.run([listener])


def _problem(request: Request, error: Exception) -> Response:
    status, message = (error.status_code, error.detail) if isinstance(error, HTTPException) else (404, str(error))
    return render(request, "problem.html", status, message=message)
