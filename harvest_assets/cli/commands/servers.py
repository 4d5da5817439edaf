"""Serving Harvest's page and Dagster's UI on loopback."""

import sys
from contextlib import suppress

import click

from harvest_assets.cli.output import note, show
from harvest_assets.store.home import Home


@click.command("web")
@click.option("--port", type=click.IntRange(0, 65535), default=3001, show_default=True, help="0 takes any free one.")
@click.option(
    "--ui-port", type=click.IntRange(1, 65535), default=3000, show_default=True, help="Where `harvest ui` is."
)
@click.option("--open/--no-open", "launch", default=None, help="Open a browser. By default, only from a terminal.")
@click.pass_obj
def web_command(home: Home, port: int, ui_port: int, launch: bool | None) -> None:
    """Open a project's rulebook and audit, and search your history, in a local web page.

    It prints a link, which holds the key to the page until the server stops.
    """
    from harvest_assets.cli.long_lived import listen_on_loopback
    from harvest_assets.web.app import serve

    def ready(link: str) -> None:
        show(link)
        note("Open that link. Ctrl-C stops the server.")
        if sys.stdout.isatty() if launch is None else launch:
            click.launch(link)

    with listen_on_loopback(port) as listener, suppress(KeyboardInterrupt):
        serve(home, listener, ui_port, ready)


@click.command("ui")
@click.option("--port", type=click.IntRange(0, 65535), default=3000, show_default=True, help="0 takes any free one.")
@click.pass_obj
def ui_command(home: Home, port: int) -> None:
    """Serve the Dagster UI on loopback: the asset graph, its partitions and every run.

    It mines nothing until you ask it to, and works with or without the daemon.
    """
    from harvest_assets.cli.long_lived import listen_on_loopback, until_stopped

    listener = listen_on_loopback(port)
    address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    with listener, until_stopped():
        from harvest_assets.defs.digest import DIGEST_PAGES
        from harvest_assets.defs.hosting.webserver import serve_ui
        from harvest_assets.web.access import Access
        from harvest_assets.web.digests_for_ui import digest_pages

        access = Access(listener.getsockname()[1])
        greeting = (
            f"The asset graph is at {address} until you press Ctrl-C.\n"
            f"To read digests there too, enter with their key: {address}{DIGEST_PAGES}/?token={access.session_token}"
        )
        serve_ui(home, listener, digest_pages(home, access), lambda: note(greeting))
