"""Searching lessons and sessions, and querying the tables."""

from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from harvest_assets.cli.lesson_text import note_limit, show_lessons
from harvest_assets.cli.options import chosen_project, limit_option, project_option
from harvest_assets.cli.output import json_option, one_line, show, show_json, show_table
from harvest_assets.store.home import Home

if TYPE_CHECKING:
    from harvest_assets.search.sessions import Found, Scope


_DAY = click.DateTime(["%Y-%m-%d"])
_SESSIONS_BESIDE_LESSONS = 5


@click.command("search")
@click.argument("words", nargs=-1, required=True)
@click.option("--sessions", "only_sessions", is_flag=True, help="Only sessions.")
@project_option
@click.option("--agent", metavar="NAME", help="Only sessions of this agent.")
@click.option("--since", type=_DAY, metavar="DATE", help="Of sessions, only what was said from this day on.")
@click.option("--until", type=_DAY, metavar="DATE", help="Of sessions, only what was said up to this day's end.")
@click.option("--nearest", is_flag=True, help="With --json: if no lesson has every word, give the nearest.")
@limit_option
@json_option
@click.pass_obj
def search_command(
    home: Home,
    words: tuple[str, ...],
    only_sessions: bool,
    project: str | None,
    agent: str | None,
    since: datetime | None,
    until: datetime | None,
    nearest: bool,
    limit: int,
    as_json: bool,
) -> None:
    """Find lessons, research briefs and past sessions by their words.

    Lessons of any status that hold every word come first, and if there is none, the nearest. Sessions are ranked by
    their prompts, answers, commands and errors, and need not hold every word.

    --json gives lessons and then briefs, with the kind `brief` and no `learning_id`. With --sessions it gives
    sessions, each at its best turn.
    """
    from harvest_assets.cli.session_text import note_left_out, show_hits
    from harvest_assets.search.sessions import Scope

    if as_json and not only_sessions and (agent or since or until):
        raise click.UsageError("--agent, --since and --until choose among sessions: add --sessions.")
    if since and until and since > until:
        raise click.UsageError("--since is after --until.")
    query, project = " ".join(words), chosen_project(home, project)
    scope = Scope(project, agent, since and since.date(), until and until.date())
    if only_sessions:
        found = _find_sessions(home, query, scope, limit)
        show_json(found.hits) if as_json else show_hits(found)
        note_left_out(found, "--limit 0")
        return
    _show_lessons_and_briefs(home, query, project, nearest or not as_json, limit, as_json)
    if not as_json:
        found = _find_sessions(home, query, scope, min(limit, _SESSIONS_BESIDE_LESSONS))
        show("\nSessions\n")
        show_hits(found)
        note_left_out(found, "--sessions --limit 0")


def _find_sessions(home: Home, query: str, scope: "Scope", limit: int) -> "Found":
    from harvest_assets.search.sessions import search_sessions

    found = search_sessions(home, query, scope, limit or None)
    if scope.agent and not found.hits:  # Loading the sources is slow, so only then is a misspelt name looked for.
        from harvest_assets.sources.registry import source_named

        source_named(scope.agent)
    return found


def _show_lessons_and_briefs(
    home: Home, query: str, project: str | None, or_nearest: bool, limit: int, as_json: bool
) -> None:
    from harvest_assets.cli.brief_text import show_brief
    from harvest_assets.curate.search import search, search_briefs
    from harvest_assets.search.lessons import nearest_lessons
    from harvest_assets.store.lineage import read_lineage

    with read_lineage(home) as db:
        lessons, briefs = search(db, query, project), search_briefs(db, query, project)
        nearest = nearest_lessons(db, query, project) if or_nearest and not lessons else []
    if as_json:
        like_lessons = [
            row | {"learning_id": None, "kind": "brief", "text": row["executive_summary"]} for row in briefs
        ]
        show_lessons(lessons + [row | {"nearest": True} for row in nearest] + like_lessons, limit, as_json, "")
        return
    if nearest:
        show("No lesson has all of those words. The nearest:\n")
    show_lessons(lessons or nearest, limit, as_json, "No lesson has all of those words.")
    if briefs:
        show("\nResearch: reference material, not rules")
    for brief in briefs[: limit or None]:
        show_brief(brief)
    note_limit(limit, len(briefs), "briefs")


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
def sessions_command(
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
    from harvest_assets.cli.session_text import show_opened_session
    from harvest_assets.ingest.session_ids import session_meant
    from harvest_assets.search.reading import read_session
    from harvest_assets.store.lineage import read_lineage

    with read_lineage(home) as db:
        lengths = dict(db.execute("SELECT session_id, turns FROM sessions").fetchall())
        session_id = session_meant(typed, lengths, "See: harvest sessions")
        if context is None:
            context = _CONTEXT_TURNS if turn else lengths[session_id]
        opened = read_session(db, session_id, turn, context, context)
    show_json(opened._asdict()) if as_json else show_opened_session(opened)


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


@click.command("sql")
@click.argument("query")
@json_option
@click.pass_obj
def sql_command(home: Home, query: str, as_json: bool) -> None:
    """Run one read-only SELECT on the published tables.

    `harvest sql 'show tables'` lists them. A query is stopped after 60 seconds.
    """
    from harvest_assets.store.lineage import run_user_query

    rows = run_user_query(home, query)
    if as_json:
        show_json(rows)
    elif rows:
        show_table(list(rows[0]), (list(row.values()) for row in rows))
    else:
        show("No rows.")
