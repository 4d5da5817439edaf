"""Materializes one stage for some days, on several cores when there is enough to do."""

import os
import signal
from collections.abc import Callable, Container, Iterator, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any, cast

from harvest_assets.store import lake, progress
from harvest_assets.store.home import Home
from harvest_assets.store.lake import Listing
from harvest_assets.store.locks import hold
from harvest_assets.work.days import candidates, chunks, turns
from harvest_assets.work.days.raw_transcripts import list_transcripts
from harvest_assets.work.manifest import Manifest, read_manifest

_ACTIVITIES = {
    "raw_transcripts": "Listing days",
    "turns": "Reading days",
    "chunks": "Chunking days",
    "candidates": "Mining days",
}
_WORKERS_FROM_BYTES = 24 * 2**20  # Below this, starting workers costs more than they save.
_MAX_WORKERS = 4  # Each holds about 150 MB.
_IDLE_WORKER_SECONDS = 20  # Also how long a worker outlives a killed run.
# Only ending a worker returns its memory: that of the redaction rules, and then that of DuckDB.
_LAST_OF_A_POOL = (turns.STAGE.name, candidates.STAGE.name)
_WORKER_VARIABLES = {
    "POLARS_MAX_THREADS": "1",  # The workers already fill the cores.
    "MALLOC_ARENA_MAX": "1",
    "_RJEM_MALLOC_CONF": "dirty_decay_ms:0,muzzy_decay_ms:0",  # Polars' allocator then returns what a day has freed.
}


def materialize_days(
    home: Home, stage: str, days: Sequence[str], history_days: Container[str]
) -> Iterator[tuple[str, Listing]]:
    pool = _pool(home, days)
    listings = (pool.map if pool else map)(partial(materialize_day, home, stage, history_days), days)
    try:
        done = list(progress.through(_ACTIVITIES[stage], listings, len(days)))
    except BaseException:
        if pool:
            cast(Any, pool).shutdown(kill_workers=True)  # Or the exit would wait for their days.
        raise
    if pool and stage in _LAST_OF_A_POOL:
        pool.shutdown()
    return zip(days, done, strict=True)


def materialize_day(home: Home, stage: str, history_days: Container[str], day: str) -> Listing:
    builders: dict[str, Callable[[Home, Manifest], Listing]] = {
        "raw_transcripts": partial(list_transcripts, history=day in history_days),
        **{module.STAGE.name: module.STAGE for module in (turns, chunks, candidates)},
    }
    name = lake.day_listing(day, stage)
    if (manifest := read_manifest(home, day)) is None:
        lake.delete_listing(home, name)
        return Listing()
    with hold(home.lake / "days" / day / "lock"):
        listing = builders[stage](home, manifest)
        lake.write_listing(home, name, listing)
    return listing


def _pool(home: Home, days: Sequence[str]) -> Executor | None:
    workers = min(os.cpu_count() or 1, _MAX_WORKERS, len(days))
    if workers < 2 or _unmined_bytes(home, days) < _WORKERS_FROM_BYTES:
        return None
    from loky import get_reusable_executor

    pool: Executor = get_reusable_executor(
        workers,
        timeout=_IDLE_WORKER_SECONDS,
        env=_WORKER_VARIABLES,
        initializer=signal.signal,  # Ctrl-C reaches them too, and each would print a traceback.
        initargs=(signal.SIGINT, signal.SIG_IGN),
    )
    return pool


def _unmined_bytes(home: Home, days: Sequence[str]) -> int:
    published = lake.read_listing(home, lake.PUBLISHED).fingerprints
    return sum(
        entry.length
        for day in days
        if (manifest := read_manifest(home, day))
        for entry in manifest.entries
        if not published.get(entry.transcript_id, "").startswith(entry.revision)
    )
