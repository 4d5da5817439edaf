"""The Dagster UI."""

import socket
from collections.abc import Callable
from threading import Event, Thread

import dagster as dg
import uvicorn
from dagster_webserver.app import create_app_from_workspace_process_context
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.routing import Mount
from starlette.types import ASGIApp

from harvest_assets.admin.daemon.hosting import POLL_SECONDS, CodeServer, clock_watcher, code_server, dagster_daemon
from harvest_assets.admin.daemon.process import running_daemon
from harvest_assets.defs.digest import DIGEST_PAGES
from harvest_assets.defs.instance import open_instance, rebuild_if_damaged, rebuilding_history
from harvest_assets.defs.internals import open_workspace
from harvest_assets.defs.runs import end_orphans
from harvest_assets.store.home import Home


def serve_ui(home: Home, listener: socket.socket, digests: ASGIApp, on_ready: Callable[[], object]) -> None:
    """Serves the Dagster UI until interrupted."""
    rebuild_if_damaged(home)
    with (
        rebuilding_history(home, lambda: open_instance(home)) as instance,
        code_server(home, "ui") as server,
        open_workspace(instance, server.workspace) as workspace,
    ):
        pages = create_app_from_workspace_process_context(workspace)
        pages.router.routes.insert(0, Mount(DIGEST_PAGES, digests))
        # The UI can launch runs and has no login, so a page that rebinds its own name to loopback is refused.
        app = TrustedHostMiddleware(pages, ["127.0.0.1", "localhost"])
        stopping = Event()
        # A second UI waits for the first one's stand-in, and must not keep the process from ending.
        stand_in = Thread(target=_stand_in_for_daemon, args=(home, instance, server, stopping), daemon=True)
        stand_in.start()
        on_ready()
        try:
            uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)).run([listener])
        finally:
            stopping.set()
            stand_in.join(timeout=5)


def _stand_in_for_daemon(home: Home, instance: dg.DagsterInstance, server: CodeServer, stopping: Event) -> None:
    """Works off what the UI queues, whenever the daemon is not there to. The sensor and schedules then only skip."""

    def needed() -> bool:
        return not stopping.wait(POLL_SECONDS) and not running_daemon(home)

    while not stopping.is_set():
        if needed():
            with dagster_daemon(home, server) as daemon:
                stepped_back = clock_watcher()
                while needed() and daemon.poll() is None and not stepped_back():
                    rebuilding_history(home, lambda: end_orphans(home, instance))
