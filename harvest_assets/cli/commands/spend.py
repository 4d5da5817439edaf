import click

from harvest_assets.cli.options import chosen_project, project_option
from harvest_assets.cli.output import json_option, show, show_json, show_table
from harvest_assets.store.home import Home

_GROUPS = ("day", "project", "model", "purpose")


@click.command("spend")
@click.option("--by", multiple=True, type=click.Choice(_GROUPS), help="Group by this. Default: day, project and model.")
@click.option("--days", type=click.IntRange(1, 36_500), default=30, show_default=True, help="How far back to go.")
@project_option
@json_option
@click.pass_obj
def command(home: Home, by: tuple[str, ...], days: int, project: str | None, as_json: bool) -> None:
    """Show what model calls have cost, and the caps."""
    from harvest_assets.models.budget.prices import dollars
    from harvest_assets.models.budget.spending import spend_by, spend_in_words
    from harvest_assets.store.ledger import open_ledger

    groups, folder = [group for group in _GROUPS if group in (by or _GROUPS[:3])], chosen_project(home, project)
    with open_ledger(home) as ledger:
        rows = spend_by(ledger, groups, days, folder)
        summary = spend_in_words(home, ledger, rows)
    if as_json:
        show_json(rows)
        return
    if rows:
        show_table(
            [*map(str.title, groups), "Calls", "Tokens in", "Tokens out", "Cost"],
            [
                [*map(row.get, groups), row["calls"], row["input_tokens"], row["output_tokens"], dollars(row["usd"])]
                for row in rows
            ],
        )
    for sentence in summary:
        show(sentence)
