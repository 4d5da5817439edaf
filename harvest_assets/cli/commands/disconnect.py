import click

from harvest_assets.cli.changes import dry_run_option, show_changes
from harvest_assets.cli.output import show
from harvest_assets.deliver.agents import AGENT_NAMES
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger


@click.command("disconnect")
@click.argument("agent", type=click.Choice(list(AGENT_NAMES)))
@click.option("--yes", "-y", is_flag=True, expose_value=False, hidden=True)
@dry_run_option
@click.pass_obj
def command(home: Home, agent: str, dry_run: bool) -> None:
    """Take Harvest out of an agent's settings, and out of the rule files that `connect` set up.

    A file that you have not edited since gets its exact bytes back. In one that you have, only Harvest's part goes.
    """
    from harvest_assets.deliver.connect import disconnect, plan_disconnect
    from harvest_assets.deliver.exports import upkeep

    with open_ledger(home) as ledger:
        steps = plan_disconnect(home, ledger, agent)
        exports = [export for export in upkeep.exports_in(ledger) if export.set_up_for == agent]
        changes = [step.change for step in steps if step.change]
        changes += [change for export in exports for change in upkeep.plan_removal(ledger, export).changes]
        if dry_run:
            show_changes(changes, context=1)
            return
        disconnect(ledger, steps)
        upkeep.unshare(ledger, agent)
        for export in exports:
            upkeep.remove(home, ledger, export)
    for change in changes:
        show(f"{'Removed' if change.after is None else 'Restored'} {change.path}")
    show(f"{AGENT_NAMES[agent]} {'is disconnected' if changes else 'was not connected'}.")
