"""Starts, finds and stops the daemon's process."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import msgspec
import psutil
from dotenv import load_dotenv

from harvest_assets.pipeline.unattended import log_path
from harvest_assets.store.clock import now
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.locks import hold, is_held

# -P keeps the working folder off the import path.
PYTHON_MODULE = (sys.executable, "-P", "-m")
DAEMON_COMMAND = (*PYTHON_MODULE, "harvest_assets", "daemon")
_POLL_SECONDS = 0.02
_GRACE_SECONDS = 15


@dataclass(frozen=True)
class Running:
    pid: int
    started_at: datetime


def running_daemon(home: Home) -> Running | None:
    with hold(home.lock_path("daemon-pid")):
        if not is_held(home.lock_path("daemon")):
            return None
        return msgspec.json.decode(_pid_path(home).read_bytes(), type=Running)


@contextmanager
def being_the_daemon(home: Home) -> Iterator[None]:
    with ExitStack() as stack:
        # One step for onlookers, who would otherwise pair the new lock with a stale pid file.
        with hold(home.lock_path("daemon-pid")):
            if other := running_daemon(home):
                raise HarvestError(f"The daemon is already running (pid {other.pid}).")
            _pid_path(home).write_bytes(msgspec.json.encode(Running(os.getpid(), now())))
            stack.enter_context(hold(home.lock_path("daemon")))
        yield


def load_variables(home: Home) -> None:
    """A service does not see the shell's variables, so a key that it needs is kept in the private store."""
    load_dotenv(home.root / "daemon.env", interpolate=False, encoding="utf-8-sig")


def start_daemon(home: Home) -> Running:
    """Returns once it holds its lock, which it takes before it loads Dagster."""
    with log_path(home).open("ab") as log:
        child = subprocess.Popen(
            [*DAEMON_COMMAND, "run"],
            env=os.environ | {"HARVEST_HOME": str(home.root)},
            cwd=home.root,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    while True:
        exited = child.poll() is not None
        if running := running_daemon(home):  # Perhaps that of another `start`, which won the race.
            return running
        if exited:
            raise HarvestError("The daemon ended as it started. See: harvest daemon logs")
        time.sleep(_POLL_SECONDS)


def stop_daemon(home: Home) -> Running | None:
    """Returns the daemon that was stopped, if one ran."""
    if running := running_daemon(home):
        end_process_tree(running.pid)
    return running


def end_process_tree(pid: int) -> None:
    """Asks the process to end, then kills whatever is left of it and its descendants."""
    tree = []
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        tree = [root, *root.children(recursive=True)]
        root.terminate()
        _wait_for([root])
    for process in tree:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    _wait_for(tree)


def _wait_for(processes: list[psutil.Process]) -> None:
    """psutil's own wait would reap a child that another thread waits for, and counts a zombie as alive."""
    deadline = time.monotonic() + _GRACE_SECONDS
    while any(map(is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _pid_path(home: Home) -> Path:
    return home.root / "daemon.pid"
