"""Options that the commands on lessons share."""

import click

reason_option = click.option("--reason", metavar="TEXT", help="Why; it is kept with the decision.")
limit_option = click.option("--limit", type=click.IntRange(min=0), default=30, show_default=True, help="0 lists all.")
confidence_option = click.option(
    "--confidence",
    type=click.Choice(["high", "medium", "low"]),
    default="medium",
    show_default=True,
    help="The lowest confidence to show, of lessons that wait.",
)
