"""Keeps Dagster's own code server and daemon running, as child processes. This one never imports Dagster."""

import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import IO, Literal

import psutil

from harvest_assets.admin.daemon.process import PYTHON_MODULE
from harvest_assets.pipeline.unattended import log, log_path, trim_log
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger_damage import is_sound
from harvest_assets.store.locks import hold

CODE_LOCATION = "harvest"
DEFINITIONS_MODULE = "harvest_assets.definitions"
HOSTED_BY = "HARVEST_HOSTED_BY"  # Tells the code location which command started it.
POLL_SECONDS = 1
_POLLS_PER_CHECK = 120  # A check reads the whole history.
_STEP_SECONDS = 5


@dataclass(frozen=True)
class CodeServer:
    process: subprocess.Popen[bytes]
    workspace: Path  # The file that names it to Dagster.


def run_daemon(home: Home) -> None:
    """Runs the daemon with every sensor and schedule on, until interrupted."""
    task = "start"
    while True:
        with (
            code_server(home, "daemon", partial(_upkeep, home, task)) as server,
            dagster_daemon(home, server) as daemon,
        ):
            log(home, "Watching for new transcripts.")
            log(home, _watch(home, server.process, daemon))
        task = "restart"


@contextmanager
def code_server(
    home: Home, host: Literal["daemon", "ui"], meanwhile: Callable[[], object] = lambda: None
) -> Iterator[CodeServer]:
    """Holds the definitions, evaluates the sensor, and starts each run as a process, whose memory is then freed.

    One that Dagster's daemon started itself would be replaced every minute, at seconds of CPU each time.
    """
    with tempfile.TemporaryDirectory(prefix="harvest-") as folder:  # The store's path may be too long for a socket.
        address, workspace = f"{folder}/socket", Path(folder, "workspace.yaml")
        location = {"grpc_server": {"socket": address, "location_name": CODE_LOCATION}}
        workspace.write_text(json.dumps({"load_from": [location]}), "utf-8")
        arguments = ("api", "grpc", "--socket", address, "--module-name", DEFINITIONS_MODULE)
        has_started_runs = False
        try:
            # Its output is every event of every run, which the UI has already.
            with _child(home, "dagster", arguments, subprocess.DEVNULL, {HOSTED_BY: host}) as process:
                try:
                    meanwhile()
                    _wait_for(process, address)
                    yield CodeServer(process, workspace)
                finally:
                    with suppress(psutil.Error):
                        has_started_runs = bool(psutil.Process(process.pid).children())
        finally:
            if has_started_runs:
                _upkeep(home, "stop")


@contextmanager
def dagster_daemon(home: Home, server: CodeServer) -> Iterator[subprocess.Popen[bytes]]:
    arguments = ("run", "--workspace", str(server.workspace), "--log-level", "warning")
    with (
        hold(home.lock_path("dagster-daemons")),  # Dagster supports one at a time.
        log_path(home).open("ab") as output,
        _child(home, "dagster-daemon", arguments, output, {}) as process,
    ):
        yield process


def clock_watcher() -> Callable[[], bool]:
    """Says whether the clock was set back since the last call. Dagster's daemon would sleep until it caught up."""
    offset = time.time() - time.monotonic()

    def stepped_back() -> bool:
        nonlocal offset
        before, offset = offset, time.time() - time.monotonic()
        return before - offset > _STEP_SECONDS

    return stepped_back


def history_files(home: Home) -> list[Path]:
    return list(home.dagster.glob("[!.]*/*.db"))


def _watch(home: Home, *children: subprocess.Popen[bytes]) -> str:
    """Returns why they have to start afresh."""
    stepped_back, history = clock_watcher(), _history_inodes(home)
    for poll in count(1):
        trim_log(home)
        time.sleep(POLL_SECONDS)
        if any(child.poll() is not None for child in children):
            raise HarvestError("One of Dagster's processes has ended, so the daemon does. See: harvest daemon logs")
        if stepped_back():
            return "The clock was set back, so the daemon starts afresh."
        if _history_inodes(home) != history:
            break
        if poll % _POLLS_PER_CHECK == 0 and not all(map(is_sound, history_files(home))):
            break  # Dagster's daemon would log its errors and try again for ever.
    return "The run history is new or damaged, so the daemon starts afresh."


def _history_inodes(home: Home) -> set[int]:
    with hold(home.lock_path("dagster-instance")):
        return {path.stat().st_ino for path in history_files(home)}


def _upkeep(home: Home, task: str) -> None:
    """Runs a task in a process that ends, so that this one stays small."""
    command = [*PYTHON_MODULE, "harvest_assets.defs.hosting.upkeep", task]
    ended = subprocess.run(command, env=_variables(home), stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if ended.returncode:
        raise HarvestError(ended.stderr.strip().rpartition("\n")[2] or "Dagster's storage could not be prepared.")


def _wait_for(server: subprocess.Popen[bytes], address: str) -> None:
    while server.poll() is None:
        with socket.socket(socket.AF_UNIX) as client:
            if client.connect_ex(address) == 0:
                return
        time.sleep(0.1)
    raise HarvestError(f"The asset graph does not load. To see why: python -c 'import {DEFINITIONS_MODULE}'")


@contextmanager
def _child(
    home: Home, script: str, arguments: tuple[str, ...], output: IO[bytes] | int, variables: dict[str, str]
) -> Iterator[subprocess.Popen[bytes]]:
    """Starts a child process. It is killed outright at the end, which a run is built to survive."""
    home.dagster.mkdir(parents=True, exist_ok=True)
    with subprocess.Popen(
        [*PYTHON_MODULE, f"{__package__}.dagster_command", script, *arguments],
        env=_variables(home) | variables,
        cwd=home.dagster,  # Dagster would read a `.env` in the user's folder.
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=output,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def _variables(home: Home) -> dict[str, str]:
    return os.environ | {"HARVEST_HOME": str(home.root), "DAGSTER_HOME": str(home.dagster)}
