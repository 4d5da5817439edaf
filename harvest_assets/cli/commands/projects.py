import click

from harvest_assets.cli.output import json_option, show, show_json, show_table
from harvest_assets.store.home import Home


@click.command("projects")
@json_option
@click.pass_obj
def command(home: Home, as_json: bool) -> None:
    """List the projects your agents worked in, and which are tracked."""
    from harvest_assets.store.ledger import open_ledger
    from harvest_assets.work.project_list import list_projects

    with open_ledger(home) as ledger:
        projects = list_projects(home, ledger)
    if as_json:
        show_json(projects)
    elif not projects:
        show("No agent's transcripts were found. To see where Harvest looked: harvest doctor")
    else:
        show_table(
            ("Project", "Tracked", "Agents", "Sessions", "Archived"),
            (
                (
                    p.project or "(unresolved)",
                    "yes" if p.tracked else "no",
                    ", ".join(p.agents),
                    p.sessions,
                    p.archived_sessions,
                )
                for p in projects
            ),
        )
