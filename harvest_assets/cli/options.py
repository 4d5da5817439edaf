"""Options and arguments that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home

F = TypeVar("F", bound=Callable[..., Any])

project_option = click.option("--project", metavar="PATH", help="Only this project, or the one that holds this folder.")


def chosen_project(home: Home, path: str | None) -> str | None:
    from harvest_assets.store.ledger import open_ledger
    from harvest_assets.store.projects import project_of

    if path is None:
        return None
    with open_ledger(home) as ledger:
        return project_of(ledger, path)


def chosen_own_project(home: Home, path: str) -> str:
    """The repository that holds the folder, even if it shares the lessons of another."""
    from harvest_assets.store.ledger import open_ledger
    from harvest_assets.store.projects import own_project

    with open_ledger(home) as ledger:
        return own_project(ledger, path)


def folder_arguments(function: F) -> F:
    function = click.option("--source", metavar="AGENT", help="Only this agent's sessions.")(function)
    function = click.option("--all", "everything", is_flag=True, help="Every project, now and later.")(function)
    return click.argument("path", required=False)(function)


def chosen_folder(path: str | None, everything: bool, source: str | None) -> str:
    from harvest_assets.sources.registry import source_named
    from harvest_assets.store.tracking import EVERYTHING, typed_path

    if bool(path) == everything:
        raise HarvestError("Give either a PATH or --all.")
    if source:
        source_named(source)
    return typed_path(path) if path else EVERYTHING


# Options that the commands on lessons share.

reason_option = click.option("--reason", metavar="TEXT", help="Why; it is kept with the decision.")
limit_option = click.option("--limit", type=click.IntRange(min=0), default=30, show_default=True, help="0 lists all.")
confidence_option = click.option(
    "--confidence",
    type=click.Choice(["high", "medium", "low"]),
    default="medium",
    show_default=True,
    help="The lowest confidence to show, of lessons that wait.",
)
