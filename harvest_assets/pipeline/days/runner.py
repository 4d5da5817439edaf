"""Runs the daily stages for some days, on several cores when there is enough to do."""

import multiprocessing
import traceback
from collections.abc import Callable, Collection, Container, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial

from harvest_assets.ingest.manifest import Manifest, read_manifest
from harvest_assets.pipeline.days.status import DayResult
from harvest_assets.pipeline.days.workers import most_workers, workers
from harvest_assets.store import lake, progress
from harvest_assets.store.errors import is_interruption
from harvest_assets.store.home import Home
from harvest_assets.store.lake import Listing
from harvest_assets.store.locks import hold

_WORKERS_FROM_BYTES = 8 * 2**20  # Below this, starting workers costs more than they save.
Outcomes = Mapping[str, Callable[[], DayResult]]  # By day, what waits for its result.
failed_in_this_worker: set[str] = set()  # Days. A worker serves one run.


def run_stages(
    home: Home, stages: Sequence[str], days: Sequence[str], history_days: Container[str], one_core: bool = False
) -> list[DayResult]:
    """A day that fails is left out of the later stages, and the others go on."""
    count = 1 if one_core else workers_for(days, sum(unmined_bytes(home, days).values()))
    if count == 1:
        return collect({day: partial(_run_day, home, stages, day, day in history_days) for day in days})
    with workers(home, count) as pool:
        return collect(hand_out(pool, home, stages, days, history_days))


def workers_for(days: Collection[str], size: int) -> int:
    return max(min(most_workers(), len(days)), 1) if size >= _WORKERS_FROM_BYTES else 1


def hand_out(
    pool: Executor, home: Home, stages: Sequence[str], days: Sequence[str], history_days: Container[str]
) -> Outcomes:
    """The largest days go first, so that no worker is left alone with one at the end."""
    sizes = unmined_bytes(home, days)
    largest_first = sorted(days, key=lambda day: -sizes[day])
    return {day: pool.submit(_run_day, home, stages, day, day in history_days).result for day in largest_first}


def collect(outcomes: Outcomes) -> list[DayResult]:
    """In the order of the days."""
    results = []
    for day, outcome in progress.through("Mining days", outcomes.items(), len(outcomes)):
        try:
            results.append(outcome())
        except Exception as error:  # Its worker died.
            if is_interruption(error):
                raise
            results.append(DayResult(day, error=error))
    return sorted(results, key=lambda result: result.day)


def _run_day(home: Home, names: Sequence[str], day: str, history: bool) -> DayResult:
    from harvest_assets.pipeline.days import stages, turns  # A run that leaves its days to workers needs no Polars.

    builders: dict[str, Callable[[Home, Manifest], Listing]] = {
        "raw_transcripts": partial(stages.list_transcripts, history=history),
        **{stage.name: stage for stage in (turns.STAGE, stages.CHUNKS_STAGE, stages.CANDIDATES_STAGE)},
    }
    result = DayResult(day)
    try:
        if (manifest := read_manifest(home, day)) is None:
            for name in names:
                lake.delete_listing(home, lake.day_listing(day, name))
            return DayResult(day, list(names))
        with hold(home.lake / "days" / day / "lock"):
            for name in names:
                result.listing = builders[name](home, manifest)
                lake.write_listing(home, lake.day_listing(day, name), result.listing)
                result.is_complete = all(it.transcript_id in result.listing.fingerprints for it in manifest.entries)
                result.stages.append(name)
    except Exception as error:
        if is_interruption(error):
            raise
        if multiprocessing.parent_process():  # Its traceback does not survive the way back.
            error.add_note("".join(traceback.format_tb(error.__traceback__)))
            failed_in_this_worker.add(day)
        result.error = error
    return result


def unmined_bytes(home: Home, days: Sequence[str]) -> dict[str, int]:
    published, sizes = lake.read_listing(home, lake.PUBLISHED).fingerprints, {}
    for day in days:
        entries = manifest.entries if (manifest := read_manifest(home, day)) else ()
        sizes[day] = sum(it.length for it in entries if not published.get(it.transcript_id, "").startswith(it.revision))
    return sizes
