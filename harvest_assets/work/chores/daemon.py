"""An error's message can quote a transcript, so forgetting one erases the daemon's errors."""

from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger
from harvest_assets.work.chores import Removal
from harvest_assets.work.daemon.activity import erase_error
from harvest_assets.work.daemon.log import log_path


def after_removal(home: Home, ledger: Ledger, removal: Removal) -> None:
    erase_error(ledger)
    log_path(home).write_bytes(b"")
