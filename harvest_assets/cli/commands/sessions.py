from datetime import datetime
from typing import Any

import click

from harvest_assets.cli.lesson_options import limit_option
from harvest_assets.cli.lesson_text import note_limit
from harvest_assets.cli.options import chosen_project, project_option
from harvest_assets.cli.output import json_option, show, show_json, show_table
from harvest_assets.store.home import Home


@click.command("sessions")
@project_option
@click.option("--since", type=click.DateTime(["%Y-%m-%d"]), metavar="DATE", help="Only those active since this day.")
@click.option("--unresolved", is_flag=True, help="Only those whose project is not known.")
@limit_option
@json_option
@click.pass_obj
def command(
    home: Home, project: str | None, since: datetime | None, unresolved: bool, limit: int, as_json: bool
) -> None:
    """List the mined sessions, newest first."""
    from harvest_assets.deliver.sessions import list_sessions
    from harvest_assets.store.lineage import read_lineage

    with read_lineage(home) as db:
        sessions = list_sessions(db, chosen_project(home, project), since and since.astimezone(), unresolved)
    listed = sessions[: limit or None]
    if as_json:
        show_json(listed)
    elif listed:
        show_table(("Session", "Started", "Agent", "Prompts", "Candidates", "Project"), map(_row, listed))
    else:
        show("No sessions. To read some: harvest track PATH, then harvest run")
    note_limit(limit, len(sessions), "sessions")


def _row(session: dict[str, Any]) -> tuple[object, ...]:
    marks = [mark for mark in ("headless", "subagent", "imported") if session[mark]]
    return (
        session["session_id"],
        session["started_at"],
        ", ".join([session["agent"], *marks]),
        session["human_turns"],
        session["candidates"],
        session["project"] or f"(unresolved: {session['unresolved']})",
    )
