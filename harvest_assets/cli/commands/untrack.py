import click

from harvest_assets.cli.options import chosen_folder, folder_arguments
from harvest_assets.cli.output import show
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home


@click.command("untrack")
@folder_arguments
@click.pass_obj
def command(home: Home, path: str | None, everything: bool, source: str | None) -> None:
    """Stop reading a project. What was read stays; `forget` deletes it."""
    from harvest_assets.store.ledger import open_ledger
    from harvest_assets.store.tracking import ANY_AGENT, untrack

    folder = chosen_folder(path, everything, source)
    with open_ledger(home) as ledger:
        if not untrack(ledger, folder, source or ANY_AGENT):
            raise HarvestError(f"{folder + ' is not' if folder else 'Nothing is'} tracked. See: harvest projects")
    show(f"No longer reading {folder or 'any project'}. To delete what was read: harvest forget --project PATH")
