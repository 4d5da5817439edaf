"""A run when a session ends, in a process that outlives the agent."""

import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from os import environ

from harvest_assets.store.home import Home
from harvest_assets.store.settings.delivery import DeliverySettings


def start_mining(home: Home) -> None:
    if DeliverySettings.load(home).mine_at_session_end:
        # With a pipe of the agent's still open, the agent would wait for the run.
        subprocess.Popen(
            [sys.executable, "-E", "-P", "-m", "harvest_assets", "hook", "mine"],
            env=environ | {"HARVEST_HOME": str(home.root)},
            cwd=home.root,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )


def mine(home: Home, run: Callable[[], object]) -> None:
    """However many sessions end during a run, one more run waits for it. `run`'s error is kept for the user."""
    from filelock import FileLock, Timeout

    with ExitStack() as running:
        try:
            with FileLock(home.lock_path("next-run"), blocking=False):
                running.enter_context(home.run_lock())
        except Timeout:
            return
        log = home.root / "session-end.log"
        try:
            run()
        except Exception as error:
            log.write_text(f"The run after a session failed: {error}\nTo see why: harvest run\n", "utf-8", "replace")
        else:
            log.unlink(missing_ok=True)
