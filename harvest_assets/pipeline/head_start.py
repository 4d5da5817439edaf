"""Begins a command's run while Dagster is still being imported, which takes a second of one core.

The assets then take over what was begun, with its results and its errors. Without a head start they do the same work.
"""

from collections.abc import Container, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from harvest_assets.ingest.archiving import Intake
from harvest_assets.pipeline.days import runner
from harvest_assets.pipeline.days.status import STAGES, DayResult
from harvest_assets.pipeline.days.workers import most_workers, workers
from harvest_assets.pipeline.intake import take_in
from harvest_assets.pipeline.pending import Pending
from harvest_assets.store import lake
from harvest_assets.store.home import Home
from harvest_assets.store.settings.sections import ClusterSettings

_FROM_BYTES = 4 * 2**20  # Of new transcripts and the lake. With less, a worker's own imports take longer than its work.


@dataclass
class _Begun:
    intake: Future[Intake] | None = None
    days: runner.Outcomes | None = None
    joined: Future[None] | None = None
    workers: ExitStack = field(default_factory=ExitStack)


_begun: ContextVar[_Begun] = ContextVar("head_start")


@contextmanager
def head_start(home: Home, pending: Pending, history_days: Container[str]) -> Iterator[None]:
    """The caller holds the run lock, and runs the whole graph over the pending days within the block."""
    new_bytes, begun = sum(file.size for file in pending.files), _Begun()
    held_bytes = sum(file.size for file in lake.read_listing(home, lake.PUBLISHED).all_files())
    is_worth_it = pending.days and new_bytes + held_bytes >= _FROM_BYTES and most_workers() > 1
    with ExitStack() as ending:
        ending.callback(_begun.reset, _begun.set(begun))
        ending.enter_context(begun.workers)
        if is_worth_it and not ClusterSettings.usable(home).redis_url:
            _begin(home, begun, pending, history_days)
        yield


def _begin(home: Home, begun: _Begun, pending: Pending, history_days: Container[str]) -> None:
    # Days that no file announces, as after an upgrade, may be all of history.
    count = runner.workers_for(pending.days, _bytes_to_mine(home, pending))
    pool, begun.intake = begun.workers.enter_context(workers(home, count)), Future()
    try:
        intake = take_in(home)
        begun.days = runner.hand_out(pool, home, list(STAGES), pending.days, history_days)
        if count == 1:  # It then follows the days.
            begun.joined = pool.submit(_join, home)
    except Exception as error:
        begun.intake.set_exception(error)
    else:
        begun.intake.set_result(intake)


def _bytes_to_mine(home: Home, pending: Pending) -> int:
    return sum(file.size for file in pending.files) + sum(runner.unmined_bytes(home, pending.stale_days).values())


def _join(home: Home) -> None:
    from harvest_assets.store.join_days import join_days

    if not runner.failed_in_this_worker:
        join_days(home)


def finish_intake(home: Home) -> Intake:
    begun = _begun.get(_Begun())
    intake, begun.intake = begun.intake, None
    return intake.result() if intake else take_in(home)


def finish_days() -> list[DayResult] | None:
    """None if they were not begun."""
    begun = _begun.get(_Begun())
    days, begun.days = begun.days, None
    with begun.workers:
        results = None if days is None else runner.collect(days)
        if begun.joined:
            begun.joined.exception()  # Only to wait: the asset joins again, which then costs nothing, or fails alike.
    return results
