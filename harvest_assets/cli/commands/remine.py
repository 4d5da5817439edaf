import sys
from collections import Counter
from typing import TYPE_CHECKING

import click

from harvest_assets.cli.lesson_text import say
from harvest_assets.cli.output import json_option, note, progress_bar, show, show_json
from harvest_assets.cli.running import taking_turns
from harvest_assets.store.home import Home

if TYPE_CHECKING:
    from harvest_assets.pipeline.remining import Change

_LISTED = 20


@click.command("remine")
@click.option("--yes", is_flag=True, help="Make the changes without asking.")
@json_option
@click.pass_obj
def command(home: Home, yes: bool, as_json: bool) -> None:
    """Run the installed local extractor over mined history, as after an upgrade.

    It shows what would change, and asks before changing it. Your decisions are kept, and nothing is spent.
    """
    from harvest_assets.cli.running import do_pending_work
    from harvest_assets.pipeline.remining import preview_remining, start_next_round

    with taking_turns(home), progress_bar():
        changes = preview_remining(home)
    if as_json:
        show_json(changes)
    else:
        _show_changes(changes)
    if not changes:
        return
    if yes or (sys.stdin.isatty() and click.confirm("Make these changes?", err=True)):
        start_next_round(home)
        do_pending_work(home, paid=False)
        note("Mined again. Next: harvest review")
    else:
        note("Nothing was changed. To make these changes: harvest remine --yes")


def _show_changes(changes: list["Change"]) -> None:
    notable = [change for change in changes if change.is_notable]
    for change in notable[:_LISTED]:
        moved = change.earlier_confidence not in (None, change.confidence)
        confidence = f"{change.earlier_confidence} → {change.confidence}" if moved else change.confidence
        kept = f"; its lesson stays {change.decision}" if change.decision else ""
        say(f"{change.text} ({confidence}{kept})", f"{change.change:10}")
        if change.change == "reworded":
            say(change.earlier_text, f"{'  was':10}", dim=True)
    counts = ", ".join(f"{count:,} {kind}" for kind, count in Counter(change.change for change in changes).items())
    show(f"Candidates that would change: {counts}." if changes else "Nothing would change.")
    if unlisted := len(changes) - len(notable[:_LISTED]):
        note(f"{unlisted:,} are not listed. For all: harvest remine --json")
