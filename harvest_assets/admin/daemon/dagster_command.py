"""Runs one of Dagster's commands, and ends it with all that it started once its parent is gone, however that went."""

import os
import signal
import sys
from importlib.metadata import entry_points
from threading import Thread


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # The parent holds the other end, and never writes.
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    Thread(target=_end_with_parent, daemon=True).start()
    entry_points(group="console_scripts")[sys.argv.pop(1)].load()()
