"""Choosing the projects that Harvest may read."""

import click

from harvest_assets.cli.options import chosen_folder, folder_arguments
from harvest_assets.cli.output import json_option, show, show_json, show_table
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home


@click.command("track")
@folder_arguments
@click.pass_obj
def track_command(home: Home, path: str | None, everything: bool, source: str | None) -> None:
    """Opt a project in. Nothing is read until it is tracked.

    PATH is matched against the working folders that sessions recorded, and need not exist on this machine.
    Its subfolders and git worktrees come with it.
    """
    from harvest_assets.store.ledger import open_ledger
    from harvest_assets.store.tracking import ANY_AGENT, Tracking, track

    folder = chosen_folder(path, everything, source)
    with open_ledger(home) as ledger:
        track(ledger, folder, source or ANY_AGENT)
        left_out = [rule.path for rule in Tracking(ledger).rules if not rule.included and rule.path]
    show(f"Tracking {folder or 'every project'}{f' in {source}' if source else ''}.")
    if everything and left_out:
        show(f"Still left out, as you untracked them: {', '.join(left_out)}")
    show("Next: harvest run (the last 7 days), or harvest backfill (all history)")


@click.command("untrack")
@folder_arguments
@click.pass_obj
def untrack_command(home: Home, path: str | None, everything: bool, source: str | None) -> None:
    """Stop reading a project. What was read stays; `forget` deletes it."""
    from harvest_assets.store.ledger import open_ledger
    from harvest_assets.store.tracking import ANY_AGENT, untrack

    folder = chosen_folder(path, everything, source)
    with open_ledger(home) as ledger:
        if not untrack(ledger, folder, source or ANY_AGENT):
            raise HarvestError(f"{folder + ' is not' if folder else 'Nothing is'} tracked. See: harvest projects")
    show(f"No longer reading {folder or 'any project'}. To delete what was read: harvest forget --project PATH")


@click.command("projects")
@click.option("--join", nargs=2, metavar="FOLDER PROJECT", help="Make FOLDER share the lessons of PROJECT.")
@click.option("--part", metavar="FOLDER", help="Make FOLDER a project of its own, and keep it so.")
@json_option
@click.pass_obj
def projects_command(home: Home, join: tuple[str, str] | None, part: str | None, as_json: bool) -> None:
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


@click.command("assign")
@click.argument("session_id", metavar="[SESSION PATH]", required=False)
@click.argument("path", metavar="", required=False)
@click.option("--workspace", is_flag=True, help="Every session of the same Cursor or Gemini workspace, now and later.")
@json_option
@click.pass_obj
def assign_command(home: Home, session_id: str | None, path: str | None, workspace: bool, as_json: bool) -> None:
    """Name the project of a session that recorded no folder.

    With no arguments, it lists those sessions.
    """
    from harvest_assets.cli.running import do_pending_work
    from harvest_assets.ingest.project_list import assign, find_session, known_sessions
    from harvest_assets.store.ledger import open_ledger
    from harvest_assets.store.tracking import typed_path

    if session_id is None:
        _list_unresolved(home, as_json)
        return
    if not path:
        raise HarvestError("Give the project's folder too: harvest assign SESSION PATH")
    with open_ledger(home) as ledger:
        assign(ledger, find_session(known_sessions(home, ledger), session_id), typed_path(path), workspace)
        do_pending_work(home, paid=False)
        session = find_session(known_sessions(home, ledger), session_id)
    if as_json:
        show_json(session)
        return
    assigned = f"Every session of {session.workspace}" if workspace else f"Session {session.session_id}"
    show(f"{assigned} now belongs to {session.project}.")
    if not session.tracked:
        show(f"That project is not tracked. To read it: harvest track {session.project}")


def _list_unresolved(home: Home, as_json: bool) -> None:
    from harvest_assets.ingest.project_list import known_sessions
    from harvest_assets.store.ledger import open_ledger

    with open_ledger(home) as ledger:
        sessions = [session for session in known_sessions(home, ledger) if session.project is None]
    if as_json:
        show_json(sessions)
    elif sessions:
        show_table(
            ("Session", "Agent", "Workspace, or file"),
            ((s.session_id, s.agent, s.workspace or s.path) for s in sessions),
        )
        show("Next: harvest assign SESSION PATH [--workspace]")
    else:
        show("Every session has a project.")
