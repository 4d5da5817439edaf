import click

from harvest_assets.cli.output import json_option, show, show_json, show_table
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home


@click.command("projects")
@click.option("--join", nargs=2, metavar="FOLDER PROJECT", help="Make FOLDER share the lessons of PROJECT.")
@click.option("--part", metavar="FOLDER", help="Make FOLDER a project of its own, and keep it so.")
@json_option
@click.pass_obj
def command(home: Home, join: tuple[str, str] | None, part: str | None, as_json: bool) -> None:
    """List the projects your agents worked in, and which are tracked.

    Clones of one repository, and its earlier folders, share their lessons. Each is tracked on its own.
    """
    from harvest_assets.ingest.project_list import list_projects
    from harvest_assets.store.ledger import open_ledger

    if join and part:
        raise HarvestError("Give either --join or --part.")
    if join or part:
        _rejoin(home, join or (part or "",))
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
        for p in projects:
            if p.joined_to:
                show(f"{p.project} is one project with {p.joined_to} ({p.joined_because}).")


def _rejoin(home: Home, paths: tuple[str, ...]) -> None:
    """Joins two folders, or parts one."""
    from harvest_assets.cli.running import do_pending_work
    from harvest_assets.ingest import joining
    from harvest_assets.ingest.repositories import note_repositories
    from harvest_assets.ingest.survey import survey
    from harvest_assets.store.ledger import open_ledger
    from harvest_assets.store.tracking import typed_path

    with open_ledger(home) as ledger:
        survey(ledger, untracked_agents=True)
        folders = [joining.folder_meant(ledger, typed_path(path)) for path in paths]
        note_repositories(ledger, folders)
        (joining.join if folders[1:] else joining.part)(ledger, *folders)
    do_pending_work(home, paid=False)
