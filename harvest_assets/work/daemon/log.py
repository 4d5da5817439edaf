"""`daemon.log`, to which the output of the daemon, its runs and the timer is appended."""

import os
import sys
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from harvest_assets.store.home import Home

MAX_BYTES = 2**20
TIME_FORMAT = "%Y-%m-%d %H:%M:%S"
_FOLLOW_SECONDS = 0.3


def log_path(home: Home) -> Path:
    home.create()
    return home.root / "daemon.log"


def log(home: Home, line: str) -> None:
    """Also on the terminal, where the daemon runs in the foreground."""
    stamped = f"{time.strftime(TIME_FORMAT)} {line}"
    with log_path(home).open("a", encoding="utf-8") as file:
        print(stamped, file=file)
    if sys.stderr.isatty():
        print("".join(filter(str.isprintable, stamped)), file=sys.stderr)
    trim_log(home)


def trim_log(home: Home) -> None:
    """Keeps the newer half. In place, because systemd, launchd and running processes hold the file open."""
    path = log_path(home)
    if path.exists() and path.stat().st_size > MAX_BYTES:
        with path.open("rb") as file:
            file.seek(-MAX_BYTES // 2, os.SEEK_END)
            kept = file.read().partition(b"\n")[2]
        path.write_bytes(kept)


def log_lines(home: Home, last: int, follow: bool = False) -> Iterator[str]:
    with log_path(home).open("a+", encoding="utf-8", errors="replace") as file:
        file.seek(0)
        yield from deque(file, maxlen=last)
        while follow:
            time.sleep(_FOLLOW_SECONDS)
            if file.tell() > os.fstat(file.fileno()).st_size:  # It was trimmed.
                file.seek(0, os.SEEK_END)
            yield from file
