"""`daemon.log`, to which the output of the daemon, its runs and the timer is appended."""

import os
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from harvest_assets.store.home import Home

MAX_BYTES = 2**20
_FOLLOW_SECONDS = 0.3


def log_path(home: Home) -> Path:
    home.create()
    return home.root / "daemon.log"


def trim_log(home: Home) -> None:
    """Keeps the newer half. In place, because systemd, launchd and running processes hold the file open."""
    path = log_path(home)
    if path.exists() and path.stat().st_size > MAX_BYTES:
        with path.open("rb") as log:
            log.seek(-MAX_BYTES // 2, os.SEEK_END)
            kept = log.read().partition(b"\n")[2]
        path.write_bytes(kept)


def log_lines(home: Home, last: int, follow: bool = False) -> Iterator[str]:
    with log_path(home).open("a+", encoding="utf-8", errors="replace") as log:
        log.seek(0)
        yield from deque(log, maxlen=last)
        while follow:
            time.sleep(_FOLLOW_SECONDS)
            if log.tell() > os.fstat(log.fileno()).st_size:  # It was trimmed.
                log.seek(0, os.SEEK_END)
            yield from log
