from datetime import datetime
from typing import Any

import click

from harvest_assets.cli.lesson_text import note_limit
from harvest_assets.cli.options import chosen_project, limit_option, project_option
from harvest_assets.cli.output import json_option, one_line, show, show_json, show_table
from harvest_assets.store.home import Home

_CONTEXT_TURNS = 8


@click.command("sessions")
@click.argument("session", required=False)
@click.option("--turn", metavar="ID", help="With SESSION: print it around this turn.")
@click.option(
    "--context", metavar="N", type=click.IntRange(0), help="Turns on either side. [default: 8 with --turn, else all]"
)
@project_option
@click.option("--since", type=click.DateTime(["%Y-%m-%d"]), metavar="DATE", help="Only those active since this day.")
@click.option("--unresolved", is_flag=True, help="Only those whose project is not known.")
@limit_option
@json_option
@click.pass_obj
def command(
    home: Home,
    session: str | None,
    turn: str | None,
    context: int | None,
    project: str | None,
    since: datetime | None,
    unresolved: bool,
    limit: int,
    as_json: bool,
) -> None:
    """List the mined sessions, newest first, or print one, named by its id or the start of it."""
    if session:
        _print_session(home, session, turn, context, as_json)
        return
    if turn or context is not None:
        raise click.UsageError("--turn and --context need a SESSION.")
    from harvest_assets.search.reading import list_sessions
    from harvest_assets.store.lineage import read_lineage

    with read_lineage(home) as db:
        sessions = list_sessions(db, chosen_project(home, project), since and since.astimezone(), unresolved)
    listed = sessions[: limit or None]
    if as_json:
        show_json(listed)
    elif listed:
        show_table(("Session", "Started", "Agent", "Prompts", "Candidates", "Project", "Title"), map(_row, listed))
    else:
        show("No sessions. To read some: harvest track PATH, then harvest run")
    note_limit(limit, len(sessions), "sessions")


def _print_session(home: Home, typed: str, turn: str | None, context: int | None, as_json: bool) -> None:
    from harvest_assets.cli.session_text import show_excerpt
    from harvest_assets.ingest.session_ids import session_meant
    from harvest_assets.search.reading import read_session
    from harvest_assets.store.lineage import read_lineage

    with read_lineage(home) as db:
        lengths = dict(db.execute("SELECT session_id, turns FROM sessions").fetchall())
        session_id = session_meant(typed, lengths, "See: harvest sessions")
        if context is None:
            context = _CONTEXT_TURNS if turn else lengths[session_id]
        excerpt = read_session(db, session_id, turn, context, context)
    show_json(excerpt._asdict()) if as_json else show_excerpt(excerpt)


def _row(session: dict[str, Any]) -> tuple[object, ...]:
    marks = [mark for mark in ("headless", "subagent", "imported") if session[mark]]
    return (
        session["session_id"],
        session["started_at"],
        ", ".join([session["agent"], *marks]),
        session["human_turns"],
        session["candidates"],
        session["project"] or f"(unresolved: {session['unresolved']})",
        one_line(session["title"] or ""),
    )
