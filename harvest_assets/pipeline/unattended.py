"""`daemon.log`, to which the output of the daemon, its runs and the timer is appended."""

import os
import sys
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from harvest_assets.store.clock import now
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, open_ledger, transaction
from harvest_assets.store.lifecycle import Lifecycle, Redact, Removal, nothing
from harvest_assets.store.state import json_key

MAX_BYTES = 2**20
TIME_FORMAT = "%Y-%m-%d %H:%M:%S"
_FOLLOW_SECONDS = 0.3


def log_path(home: Home) -> Path:
    home.create()
    return home.root / "daemon.log"


def log(home: Home, line: str) -> None:
    """Writes a line to the log, and also on the terminal, where the daemon runs in the foreground."""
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


_ERROR_CHARACTERS = 300


@dataclass(frozen=True)
class Activity:
    last_run_at: datetime | None = None  # When it ended.
    failed_in_a_row: int = 0
    last_error: str | None = None
    last_error_at: datetime | None = None


_ACTIVITY = json_key("daemon_activity", Activity)


def read_activity(ledger: Ledger) -> Activity:
    return _ACTIVITY.get(ledger) or Activity()


def record_run(home: Home, job: str, error: str | None = None) -> None:
    with open_ledger(home) as ledger, transaction(ledger):
        before = read_activity(ledger)
        after = replace(before, last_run_at=now(), failed_in_a_row=before.failed_in_a_row + 1 if error else 0)
        _ACTIVITY.set(ledger, _with_error(after, error) if error else after)
    log(home, f"The {job} run failed: {_one_line(error)}" if error else f"The {job} run succeeded.")


def record_error(home: Home, error: str) -> None:
    """Records a fault that keeps a run from starting."""
    with open_ledger(home) as ledger, transaction(ledger):
        _ACTIVITY.set(ledger, _with_error(read_activity(ledger), error))


def end_back_off(ledger: Ledger) -> None:
    with transaction(ledger):
        _ACTIVITY.set(ledger, replace(read_activity(ledger), failed_in_a_row=0))


def erase_error(ledger: Ledger) -> None:
    _ACTIVITY.set(ledger, replace(read_activity(ledger), last_error=None, last_error_at=None))


def _with_error(activity: Activity, error: str) -> Activity:
    return replace(activity, last_error=_one_line(error), last_error_at=now())


def _one_line(error: str) -> str:
    return " ".join(error.encode(errors="replace").decode().split())[:_ERROR_CHARACTERS]


def after_removal(home: Home, ledger: Ledger, removal: Removal) -> None:
    erase_error(ledger)
    log_path(home).write_bytes(b"")


def redact(home: Home, ledger: Ledger, hide: Redact) -> None:
    if error := (activity := read_activity(ledger)).last_error:
        _ACTIVITY.set(ledger, replace(activity, last_error=hide(error)))
    if (path := log_path(home)).exists() and (hidden := hide(text := path.read_text("utf-8", "replace"))) != text:
        path.write_text(hidden, "utf-8")


LIFECYCLE = Lifecycle(
    waiting=nothing, before_removal=nothing, after_removal=after_removal, redact=redact, after_redaction=nothing
)
