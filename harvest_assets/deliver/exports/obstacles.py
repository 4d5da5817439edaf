"""Tells, with a few `stat` calls, when an export that could not be written is worth another run."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from harvest_assets.store.ledger import Ledger
from harvest_assets.store.state import json_key

_OBSTACLES = json_key("export_obstacles", dict[str, list[int | bool] | None])


def remember_obstacles(ledger: Ledger, export: Path, paths: Iterable[Path]) -> None:
    """Notes how these paths and the folders above them stand now. With no paths, the note goes."""
    conditions = {str(place): _condition(place) for path in paths for place in (path, *path.parents)}
    _OBSTACLES.of(export).set(ledger, conditions or None)


def an_obstacle_changed(ledger: Ledger) -> bool:
    for (export,) in ledger.execute("SELECT path FROM exports WHERE problem IS NOT NULL").fetchall():
        conditions = _OBSTACLES.of(export).get(ledger) or {}
        if any(_condition(Path(place)) != condition for place, condition in conditions.items()):
            return True
    return False


def _condition(path: Path) -> list[int | bool] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    # A folder's time moves with every file that anyone makes in it.
    return [status.st_mode, os.access(path, os.W_OK), 0 if stat.S_ISDIR(status.st_mode) else status.st_mtime_ns]
