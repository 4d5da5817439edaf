"""Runs the daily stages for some days, on several cores when there is enough to do."""

import os
import signal
from collections.abc import Callable, Container, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any, cast

from harvest_assets.ingest.manifest import Manifest, read_manifest
from harvest_assets.pipeline.days import stages, turns
from harvest_assets.pipeline.days.stages import list_transcripts
from harvest_assets.pipeline.days.status import DayResult
from harvest_assets.store import lake, progress
from harvest_assets.store.errors import is_interruption
from harvest_assets.store.home import Home
from harvest_assets.store.lake import Listing
from harvest_assets.store.locks import hold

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
_LAST_OF_A_POOL = (turns.STAGE.name, stages.CANDIDATES_STAGE.name)
_WORKER_VARIABLES = {
    "POLARS_MAX_THREADS": "1",  # The workers already fill the cores.
    "MALLOC_ARENA_MAX": "1",
    "_RJEM_MALLOC_CONF": "dirty_decay_ms:0,muzzy_decay_ms:0",  # Polars' allocator then returns what a day has freed.
}


def run_stages(
    home: Home, stages: Sequence[str], days: Sequence[str], history_days: Container[str], one_core: bool = False
) -> list[DayResult]:
    """A day that fails is left out of the later stages, and the others go on."""
    results = [DayResult(day) for day in days]
    for stage in stages:
        going = [result for result in results if not result.error]
        pool = None if one_core else _pool(home, [result.day for result in going])
        tasks = [partial(_run_stage, home, stage, result.day, result.day in history_days) for result in going]
        outcomes = [pool.submit(task).result if pool else task for task in tasks]
        try:
            for result, outcome in progress.through(_ACTIVITIES[stage], zip(going, outcomes, strict=True), len(going)):
                _take(result, stage, outcome)
        except BaseException:
            if pool:
                cast(Any, pool).shutdown(kill_workers=True)  # Or the exit would wait for their days.
            raise
        if pool and stage in _LAST_OF_A_POOL:
            pool.shutdown()
    return results


def _take(result: DayResult, stage: str, outcome: Callable[[], tuple[Listing, bool]]) -> None:
    try:
        result.listing, result.is_complete = outcome()
        result.stages.append(stage)
    except Exception as error:
        if is_interruption(error):
            raise
        result.error = error


def _run_stage(home: Home, stage: str, day: str, history: bool) -> tuple[Listing, bool]:
    """Runs one stage for a day. Also says whether the listing holds every transcript of the day."""
    builders: dict[str, Callable[[Home, Manifest], Listing]] = {
        "raw_transcripts": partial(list_transcripts, history=history),
        **{stage.name: stage for stage in (turns.STAGE, stages.CHUNKS_STAGE, stages.CANDIDATES_STAGE)},
    }
    name = lake.day_listing(day, stage)
    if (manifest := read_manifest(home, day)) is None:
        lake.delete_listing(home, name)
        return Listing(), True
    with hold(home.lake / "days" / day / "lock"):
        listing = builders[stage](home, manifest)
        lake.write_listing(home, name, listing)
    return listing, all(entry.transcript_id in listing.fingerprints for entry in manifest.entries)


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
