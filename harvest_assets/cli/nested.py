"""Lets a guided command run the ordinary ones, and show them as it does."""

import shlex

import click

from harvest_assets.store.phrases import plain


def harvest(*arguments: str) -> None:
    click.secho(plain(f"$ harvest {shlex.join(arguments)}"), dim=True)
    click.get_current_context().find_root().command.main(arguments, "harvest", standalone_mode=False)
