"""All that Harvest has set up outside its store, and how to undo each part."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from harvest_assets.admin.daemon.process import running_daemon, stop_daemon
from harvest_assets.admin.daemon.service import installed_service, uninstall_service
from harvest_assets.deliver.connect import connected_agents, disconnect, plan_disconnect, plan_unwrapping
from harvest_assets.deliver.editing import change
from harvest_assets.deliver.exports import upkeep
from harvest_assets.deliver.exports.model import FOR_AGENTS
from harvest_assets.models.claude_gauge import gauge_file
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger


class Part(NamedTuple):
    name: str
    undo: Callable[[], object]


def installed_parts(home: Home, ledger: Ledger) -> Iterator[Part]:
    """The daemon comes first, or it could write an export again. Vaults and tables are the user's, and stay."""
    if service := installed_service(home):
        yield Part(f"the service in {service.files[0].parent}", partial(uninstall_service, home))
    if running_daemon(home):
        yield Part("the running daemon", partial(stop_daemon, home))
    if _has_status_line(home):
        yield Part("the gauge in Claude Code's status line", partial(_unwrap_status_line, home))
    for agent in connected_agents(home, ledger):
        yield Part(f"the entries in {agent}'s settings", partial(_disconnect, home, ledger, agent))
    for export in upkeep.exports_in(ledger):
        if export.kind in FOR_AGENTS:
            yield Part(f"the lessons in {export.path}", partial(upkeep.remove, home, ledger, export))


def _has_status_line(home: Home) -> bool:
    try:
        return bool(plan_unwrapping()) or gauge_file(home).exists()
    except HarvestError:
        return True  # Undoing it says why it cannot be done.


def _unwrap_status_line(home: Home) -> None:
    change.apply([plan_unwrapping()])
    gauge_file(home).unlink(missing_ok=True)


def _disconnect(home: Home, ledger: Ledger, agent: str) -> None:
    disconnect(ledger, plan_disconnect(home, ledger, agent))
