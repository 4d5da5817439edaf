"""A guard or a pin goes with its forgotten lesson."""

from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger
from harvest_assets.work.chores import Removal


def after_removal(home: Home, ledger: Ledger, removal: Removal) -> None:
    from harvest_assets.deliver.guards import remove_orphaned_guards
    from harvest_assets.deliver.pins import remove_orphaned_pins

    remove_orphaned_guards(ledger)
    remove_orphaned_pins(ledger)
