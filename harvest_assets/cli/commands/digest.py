"""Showing a digest, and turning one of its findings into a draft."""

from dataclasses import asdict
from datetime import datetime
from typing import Literal

import click

from harvest_assets.cli.options import chosen_project, project_option
from harvest_assets.cli.output import json_option, note, show, show_json
from harvest_assets.store.home import Home

_DATE = click.DateTime(["%Y-%m-%d"])


@click.command("digest")
@click.option("--date", "day", type=_DATE, metavar="DATE", help="A day in your time zone, as YYYY-MM-DD.")
@click.option("--since", type=_DATE, metavar="DATE", help="All days from this one until --date or today, together.")
@project_option
@json_option
@click.pass_obj
def digest_command(
    home: Home, day: datetime | None, since: datetime | None, project: str | None, as_json: bool
) -> None:
    """Print a digest: new lessons, recurring failures and what to do about them.

    By default it is of the last day with sessions before today, or after a backfill, of the days that were mined.
    """
    from harvest_assets.digest.library import chosen_digest
    from harvest_assets.digest.page import render

    digest = chosen_digest(
        home, since.date() if since else None, day.date() if day else None, chosen_project(home, project)
    )
    if as_json:
        show_json(digest)
    else:
        show(render(digest).rstrip())


_NEXT = {
    "lesson": "Edit it if you like, then run this again with --yes to put it up for review.",
    "skill": "To use it, edit it and copy it to .claude/skills/NAME/SKILL.md.",
    "issue": "It was not filed. Read it for anything private before you file it.",
}


@click.command("route")
@click.argument("finding")
@click.option(
    "--as", "form", type=click.Choice(list(_NEXT)), help="What to make of it. By default, what its destination says."
)
@click.option("--date", "day", type=click.DateTime(["%Y-%m-%d"]), metavar="DATE", help="The digest that holds it.")
@click.option("--since", type=click.DateTime(["%Y-%m-%d"]), metavar="DATE", help="That digest's first day.")
@project_option
@click.option("--yes", is_flag=True, help="Put a lesson's draft up for review.")
@json_option
@click.pass_obj
def route_command(
    home: Home,
    finding: str,
    form: Literal["lesson", "skill", "issue"] | None,
    day: datetime | None,
    since: datetime | None,
    project: str | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Turn a digest's finding, named by its slug, into the draft of a lesson, a skill or an issue.

    The draft is a file in the store, and is shown first. Nothing is filed, sent or installed.
    """
    from harvest_assets.digest.routing import find_finding, propose_lesson, write_draft

    found = find_finding(
        home, finding, since.date() if since else None, day.date() if day else None, chosen_project(home, project)
    )
    draft = write_draft(home, found, form)
    added = propose_lesson(home, found, draft) if yes and draft.form == "lesson" else None
    if as_json:
        show_json(asdict(draft) | {"learning_id": added and added.learning_id})
        return
    show(draft.text.rstrip())
    note(f"{'Drafted in' if draft.is_new else 'This is your earlier draft,'} {draft.path}")
    note(f"It is lesson {added.learning_id} ({added.status}). Next: harvest review" if added else _NEXT[draft.form])
