import sys

import click

from harvest_assets.cli.options import chosen_project, confidence_option, project_option
from harvest_assets.cli.output import json_option, note, show, show_json
from harvest_assets.store.home import Home


@click.command("review")
@project_option
@confidence_option
@click.option("--stale", is_flag=True, help="Include lessons that the project went on without.")
@click.option("--limit", type=click.IntRange(min=1), default=10, show_default=True, help="How many to show.")
@json_option
@click.pass_obj
def command(home: Home, project: str | None, confidence: str, stale: bool, limit: int, as_json: bool) -> None:
    """Go through the lessons that wait: one key adds, rewords, joins or rejects each.

    Those that you add are promoted, and offered as a diff to the project's instruction file.
    Without a terminal it prints them and asks nothing.
    """
    from harvest_assets.cli.reviewing import Dialogue
    from harvest_assets.curate.audit.report import finding_of
    from harvest_assets.curate.review import next_to_review

    folder, project = project or ".", chosen_project(home, project)
    cards = next_to_review(home, project, limit, confidence, stale=stale)
    if as_json:
        show_json(cards)
        return
    dialogue = Dialogue(home, [finding_of(home, card.learning) for card in cards], project, folder)
    if sys.stdin.isatty() and sys.stdout.isatty():
        dialogue.run()
    elif cards:
        dialogue.show()
        note("\nTo decide: harvest promote ID, harvest edit ID TEXT, or harvest reject ID")
    show(("\n" if cards else "") + _what_is_left(home, project, confidence, stale))


def _what_is_left(home: Home, project: str | None, confidence: str, stale: bool) -> str:
    from harvest_assets.curate.review import waiting_lessons
    from harvest_assets.store.lineage import read_lineage

    with read_lineage(home) as db:
        chosen, with_stale = (len(waiting_lessons(db, project, confidence, old)) for old in (stale, True))
        doubtful = len(waiting_lessons(db, project, "low", stale)) - chosen
    hidden = {"stale (--stale)": with_stale - chosen, "of lower confidence (--confidence low)": doubtful}
    rest = ", ".join(f"{count:,} {label}" for label, count in hidden.items() if count)
    waiting = f"Waiting for review: {chosen:,}." if chosen else "Nothing waits for review."
    return f"{waiting} Left out: {rest}." if rest else waiting
