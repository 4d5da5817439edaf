import click

from harvest_assets.cli.options import chosen_folder, folder_arguments
from harvest_assets.cli.output import show
from harvest_assets.store.home import Home


@click.command("track")
@folder_arguments
@click.pass_obj
def command(home: Home, path: str | None, everything: bool, source: str | None) -> None:
    """Opt a project in. Nothing is read until it is tracked.

    PATH is matched against the working folders that sessions recorded, and need not exist on this machine.
    Its subfolders and git worktrees come with it.
    """
    from harvest_assets.store.ledger import open_ledger
    from harvest_assets.store.tracking import ANY_AGENT, Tracking, track

    folder = chosen_folder(path, everything, source)
    with open_ledger(home) as ledger:
        track(ledger, folder, source or ANY_AGENT)
        left_out = [rule.path for rule in Tracking(ledger).rules if not rule.included and rule.path]
    show(f"Tracking {folder or 'every project'}{f' in {source}' if source else ''}.")
    if everything and left_out:
        show(f"Still left out, as you untracked them: {', '.join(left_out)}")
    show("Next: harvest run (the last 7 days), or harvest backfill (all history)")
