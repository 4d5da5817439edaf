"""Has the system's service manager keep the daemon running, or run the pending work at an interval."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from harvest_assets.admin.daemon.process import stop_daemon
from harvest_assets.admin.daemon.service.launchd import Launchd
from harvest_assets.admin.daemon.service.manager import Manager, service_name, task_for
from harvest_assets.admin.daemon.service.systemd import Systemd
from harvest_assets.store.atomic import write_if_changed
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home

MANAGERS: dict[str, type[Manager]] = {"linux": Systemd, "darwin": Launchd}
_SECONDS = {"s": 1, "m": 60, "h": 3600}
_SHORTEST, _LONGEST = 60, 24 * 3600


@dataclass(frozen=True)
class Installed:
    files: list[Path]
    every_seconds: int | None  # None for the daemon.


def parse_interval(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,6}) ?([smh])", text.strip().lower())
    seconds = int(match[1]) * _SECONDS[match[2]] if match else 0
    if not _SHORTEST <= seconds <= _LONGEST:
        raise HarvestError("The interval must be from 1m to 24h, written like 90s, 5m or 2h.")
    return seconds


def installed_service(home: Home) -> Installed | None:
    if sys.platform not in MANAGERS:
        return None
    manager = _manager(home)
    files = [path for path in manager.paths if path.exists()]
    return Installed(files, manager.interval()) if files else None


def install_service(home: Home, every_seconds: int | None = None) -> Installed:
    """Takes the place of an earlier installation, and of a daemon that was started by hand."""
    manager = _manager(home)
    files = manager.render(task_for(home, every_seconds))
    manager.check()
    uninstall_service(home)
    stop_daemon(home)
    for path, content in files.items():
        write_if_changed(path, content)
    try:
        manager.enable()
    except HarvestError:
        manager.remove_files()
        raise
    return Installed(list(files), every_seconds)


def uninstall_service(home: Home) -> Installed | None:
    """Stops what was installed, and returns it."""
    if installed := installed_service(home):
        _manager(home).uninstall()
    return installed


def start_service(home: Home) -> None:
    _manager(home).start()


def _manager(home: Home) -> Manager:
    if sys.platform not in MANAGERS:
        raise HarvestError("Installing needs systemd or launchd. Have your own scheduler run: harvest daemon once")
    return MANAGERS[sys.platform](service_name(home))
