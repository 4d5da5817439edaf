"""The processes that mine days beside the run's own."""

import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from multiprocessing import resource_tracker

from harvest_assets.store.home import Home
from harvest_assets.store.locks import hold
from harvest_assets.store.redaction.redactor import provider_scanner

_MOST_WORKERS = 4  # Each holds about 150 MB.
_VARIABLES = {
    "POLARS_MAX_THREADS": "1",  # The workers already fill the cores.
    "MALLOC_ARENA_MAX": "1",
    "_RJEM_MALLOC_CONF": "dirty_decay_ms:0,muzzy_decay_ms:0",  # Polars' allocator then returns what a day has freed.
}


def most_workers() -> int:
    return min(os.cpu_count() or 1, _MOST_WORKERS)


@contextmanager
def workers(home: Home, count: int) -> Iterator[Executor]:
    """They start at once. The block's end ends them, whatever they are doing: only that returns their memory."""
    from loky import ProcessPoolExecutor

    with ExitStack() as ending:
        with _leaving_out_the_working_folder():
            arguments = (home, os.getpid(), count > 1)
            pool = ProcessPoolExecutor(count, env=_VARIABLES, initializer=_prepare, initargs=arguments)
            ending.callback(pool.shutdown, kill_workers=True)
            with _holding_back_ctrl_c():
                pool.submit(int)
        yield pool


@contextmanager
def _leaving_out_the_working_folder() -> Iterator[None]:
    """loky starts its processes with `-m` and `-c`, which would import a repository's own `queue.py`."""
    before = os.environ.get("PYTHONSAFEPATH")
    os.environ["PYTHONSAFEPATH"] = "1"  # Python takes an empty value for none.
    try:
        yield
    finally:
        if before is None:
            del os.environ["PYTHONSAFEPATH"]
        else:
            os.environ["PYTHONSAFEPATH"] = before


@contextmanager
def _holding_back_ctrl_c() -> Iterator[None]:
    """A process that starts meanwhile inherits that, and so is quiet even during its imports."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # loky would start it with the first worker, and that unblocks the signal.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _prepare(home: Home, run: int, is_one_of_several: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches them too, and each would print a traceback.
    threading.Thread(target=_end_with, args=(run,), daemon=True).start()
    gc.set_threshold(50_000)  # Imports and parsing make many objects and few cycles.
    if is_one_of_several:
        # On a new machine, the first takes seconds to compile the rules. The others then read them from its cache.
        threading.Thread(target=import_module, args=("harvest_assets.pipeline.days.turns",)).start()
        with hold(home.lock_path("provider-rules")):
            provider_scanner()


def _end_with(run: int) -> None:
    """A killed run's lock is free, so its workers must not go on writing."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(run)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.1)
    os._exit(1)
