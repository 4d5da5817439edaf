"""Tells, with a few `stat` calls, when an export that could not be written is worth another run."""

import json
import os
import stat
from collections.abc import Iterable
from pathlib import Path

from harvest_assets.store.ledger import Ledger, get_state, set_state


def remember_obstacles(ledger: Ledger, export: Path, paths: Iterable[Path]) -> None:
    """Notes how these paths and the folders above them stand now. With no paths, the note goes."""
    conditions = {str(place): _condition(place) for path in paths for place in (path, *path.parents)}
    set_state(ledger, _key(export), json.dumps(conditions) if conditions else None)


def an_obstacle_changed(ledger: Ledger) -> bool:
    for (export,) in ledger.execute("SELECT path FROM exports WHERE problem IS NOT NULL").fetchall():
        conditions = json.loads(get_state(ledger, _key(export)) or "{}")
        if any(_condition(Path(place)) != condition for place, condition in conditions.items()):
            return True
    return False


def _key(export: Path | str) -> str:
    return f"export_obstacles {export}"


def _condition(path: Path) -> list[int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    # A folder's time moves with every file that anyone makes in it.
    return [status.st_mode, os.access(path, os.W_OK), 0 if stat.S_ISDIR(status.st_mode) else status.st_mtime_ns]
