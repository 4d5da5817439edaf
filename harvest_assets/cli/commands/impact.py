from typing import TYPE_CHECKING

import click

from harvest_assets.cli.lesson_text import say
from harvest_assets.cli.options import chosen_project, project_option
from harvest_assets.cli.output import json_option, show, show_json
from harvest_assets.store.home import Home
from harvest_assets.store.phrases import counted

if TYPE_CHECKING:
    from harvest_assets.curate.impact import Impact


@click.command("impact")
@click.argument("lesson", metavar="[ID]", required=False)
@project_option
@json_option
@click.pass_obj
def command(home: Home, lesson: str | None, project: str | None, as_json: bool) -> None:
    """Show, per lesson, whether the mistake stopped after it was delivered."""
    from harvest_assets.curate.impact import CAVEAT
    from harvest_assets.deliver.impact import current_impact, has_news

    impacts = current_impact(home, chosen_project(home, project), lesson)
    if as_json:
        show_json(impacts)
        return
    shown = [impact for impact in impacts if has_news(impact) or lesson]
    for impact in shown:
        show_impact(impact)
    if undelivered := len(impacts) - len(shown):
        show(
            f"Not delivered yet: {counted(undelivered, 'promoted lesson')}. See: harvest connect, harvest export rules"
        )
    if not impacts:
        show(f"{'That lesson is not promoted' if lesson else 'No lesson is promoted yet'}. See: harvest review")
    elif shown:
        say(CAVEAT, dim=True)


def show_impact(impact: "Impact") -> None:
    from harvest_assets.curate.impact import counts_in_words, suggestion

    label = f"{impact.learning_id}  "
    say(f"{impact.verdict.upper()}: {impact.text}", label, bold=True)
    for line in filter(None, (counts_in_words(impact), suggestion(impact))):
        say(line, " " * len(label))
    show()
