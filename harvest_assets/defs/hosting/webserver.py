"""The Dagster UI."""

import socket
from collections.abc import Callable
from threading import Event, Thread

import uvicorn
from dagster_webserver.app import create_app_from_workspace_process_context
from starlette.middleware.trustedhost import TrustedHostMiddleware

from harvest_assets.defs.hosting.daemons import open_workspace, stand_in_for_daemon
from harvest_assets.store.home import Home


def serve_ui(home: Home, listener: socket.socket, on_ready: Callable[[], object]) -> None:
    """Until interrupted."""
    with open_workspace(home) as workspace:
        # The UI can launch runs and has no login, so a page that rebinds its own name to loopback is refused.
        app = TrustedHostMiddleware(create_app_from_workspace_process_context(workspace), ["127.0.0.1", "localhost"])
        stopping = Event()
        # A second UI waits for the first one's daemons, and must not keep the process from ending.
        stand_in = Thread(target=stand_in_for_daemon, args=(home, workspace, stopping), daemon=True)
        stand_in.start()
        on_ready()
        try:
            uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)).run([listener])
        finally:
            stopping.set()
            stand_in.join(timeout=5)
