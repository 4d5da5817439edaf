import os

import click

from harvest_assets.store.home import Home


@click.command("mcp")
@click.option(
    "--project",
    metavar="PATH",
    default=".",
    envvar="CLAUDE_PROJECT_DIR",
    help="The project to serve. By default, the one that the agent works in.",
)
@click.pass_obj
def command(home: Home, project: str) -> None:
    """Serve lessons to an agent over MCP, on stdio. `harvest connect` registers it.

    In a folder that is not tracked, it serves user-scope lessons only.
    """
    from harvest_assets.deliver.mcp_greeting import greet

    requests, replies = os.fdopen(os.dup(0), encoding="utf-8", errors="replace"), os.fdopen(os.dup(1), "w", -1, "utf-8")
    os.dup2(2, 1)  # What a library prints must not reach the client.
    if unanswered := greet(requests, replies):
        from harvest_assets.deliver.mcp import build_server, take_over
        from harvest_assets.store.tracking import typed_path

        if os.environ.get("COPILOT_PLUGIN_ROOT") and project == ".":
            import psutil

            project = psutil.Process(os.getppid()).cwd()  # Copilot starts a plug-in's server in the plug-in's folder.
        take_over(build_server(home, typed_path(project)), *unanswered, requests, replies)
