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
    from harvest_assets.deliver.mcp import build_server
    from harvest_assets.store.tracking import typed_path

    build_server(home, typed_path(project)).run()
