"""Who is alive is told by operating-system locks, which no crash, reboot or reused pid can falsify."""

from pathlib import Path

from filelock import FileLock, Timeout

from harvest_assets.store.home import Home


def lock_path(home: Home, name: str) -> Path:
    home.create()
    return home.root / "locks" / f"{name}.lock"


def is_held(path: Path) -> bool:
    """By any process, this one included."""
    try:
        with FileLock(path, blocking=False):
            return False
    except Timeout:
        return True
