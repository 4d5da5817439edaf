"""Materializes one stage for some days, on several cores when there is enough to do."""

import os
from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial

from harvest_assets.store import lake, progress
from harvest_assets.store.home import Home, hold
from harvest_assets.store.lake import Listing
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


def materialize_days(
    home: Home, stage: str, days: Sequence[str], history_days: Container[str]
) -> Iterator[tuple[str, Listing]]:
    listings = _mapper(home, days)(partial(materialize_day, home, stage, history_days), days)
    return zip(days, list(progress.counted(_ACTIVITIES[stage], listings, len(days))), strict=True)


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


def _mapper(home: Home, days: Sequence[str]) -> Callable[..., Iterator[Listing]]:
    workers = min(os.cpu_count() or 1, _MAX_WORKERS, len(days))
    if workers < 2 or _unmined_bytes(home, days) < _WORKERS_FROM_BYTES:
        return map
    from loky import get_reusable_executor

    # One thread each: the workers already fill the cores.
    threads = dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    mapper: Callable[..., Iterator[Listing]] = get_reusable_executor(
        workers, timeout=_IDLE_WORKER_SECONDS, env=threads
    ).map
    return mapper


def _unmined_bytes(home: Home, days: Sequence[str]) -> int:
    published = lake.read_listing(home, lake.PUBLISHED).fingerprints
    return sum(
        entry.length
        for day in days
        if (manifest := read_manifest(home, day))
        for entry in manifest.entries
        if not published.get(entry.transcript_id, "").startswith(entry.revision)
    )
