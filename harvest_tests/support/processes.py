"""Waiting for other processes, and ending those that a test started."""

import time
from contextlib import contextmanager

from harvest_assets.admin.daemon.process import end_process_tree

# Only so that a fault ends the test: nothing here measures speed.
PATIENCE_SECONDS = 240


def eventually(condition, what):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.25)
    return result


@contextmanager
def ended_afterwards(process):
    with process:
        try:
            yield process
        finally:
            if process.poll() is None:
                end_process_tree(process.pid)
