import click

from harvest_assets.cli.output import json_option, show, show_json, show_table
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home


@click.command("assign")
@click.argument("session_id", metavar="[SESSION PATH]", required=False)
@click.argument("path", metavar="", required=False)
@click.option("--workspace", is_flag=True, help="Every session of the same Cursor or Gemini workspace, now and later.")
@json_option
@click.pass_obj
def command(home: Home, session_id: str | None, path: str | None, workspace: bool, as_json: bool) -> None:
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
