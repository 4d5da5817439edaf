import click

from harvest_assets.cli.changes import confirm, yes_option
from harvest_assets.cli.output import note, show
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.phrases import counted


@click.command("uninstall")
@yes_option
@click.option("--dry-run", is_flag=True, help="List what would go, and change nothing.")
@click.pass_obj
def command(home: Home, yes: bool, dry_run: bool) -> None:
    """Undo all that Harvest set up outside its store: the daemon, agents' settings, rule files and skills.

    The store stays, and so do exported vaults and tables.
    """
    from harvest_assets.admin.uninstall import installed_parts

    with open_ledger(home) as ledger:
        parts, failed = list(installed_parts(home, ledger)), 0
        if not parts:
            show("Harvest has nothing set up outside its store.")
        elif dry_run or not yes:
            show("\n".join(f"To remove: {part.name}" for part in parts))
            if dry_run:
                return
            confirm("Remove these?")
        for part in parts:
            try:
                part.undo()
                show(f"Removed {part.name}.")
            except (HarvestError, OSError) as error:
                note(f"Could not remove {part.name}: {error}")
                failed += 1
    if failed:
        raise HarvestError(f"{counted(failed, 'part')} could not be removed. Mend that, and run this again.")
    show(f"Your lessons and archive stay in {home.root}. Delete that folder to remove them too.")
