from datetime import datetime
from typing import TYPE_CHECKING

import click

from harvest_assets.cli.lesson_text import note_limit, show_lessons
from harvest_assets.cli.options import chosen_project, limit_option, project_option
from harvest_assets.cli.output import json_option, show, show_json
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
def command(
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
