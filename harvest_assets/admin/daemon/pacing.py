"""When the sensor asks for a run, and for which days."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from harvest_assets.ingest.survey import ChangedFile
from harvest_assets.pipeline.pending import Pending
from harvest_assets.pipeline.unattended import Activity
from harvest_assets.store.ids import stable_id
from harvest_assets.store.settings.sections import DaemonSettings

FIRST_BACK_OFF = timedelta(seconds=30)
LONGEST_BACK_OFF = timedelta(hours=1)


@dataclass(frozen=True)
class Memory:
    """What one tick leaves for the next. Dagster stores it with every tick, so it stays tiny."""

    unsettled_since: datetime | None = None  # When a file was first passed over for still growing.
    requested: str = ""  # A fingerprint of the work last asked for.
    requests: int = 0  # How many times in a row that same work was asked for.


@dataclass(frozen=True)
class Run:
    days: list[str]


@dataclass(frozen=True)
class Wait:
    reason: str


def decide(
    pending: Pending, activity: Activity, memory: Memory, settings: DaemonSettings, now: datetime
) -> tuple[Run | Wait, Memory]:
    if not pending:
        return Wait("Nothing is pending."), Memory()
    ready = [file for file in pending.files if _is_still(file, settings, now)]
    if len(ready) == len(pending.files):
        memory = replace(memory, unsettled_since=None)
    elif memory.unsettled_since is None:
        memory = replace(memory, unsettled_since=now)
    elif abs(now - memory.unsettled_since) >= timedelta(seconds=settings.patience_seconds):
        ready = pending.files
    days = sorted({*pending.stale_days, *(file.day for file in ready if file.wanted)})
    work = replace(pending, files=ready, days=days)
    if not work:
        return Wait("Files are still being written."), memory

    fingerprint = _fingerprint(work)
    # Work that outlives a successful run would otherwise be asked for again at every tick, for ever.
    fruitless = memory.requests if fingerprint == memory.requested else 0
    pause = max(timedelta(seconds=settings.rest_seconds), back_off(max(fruitless, activity.failed_in_a_row)))
    if activity.last_run_at and activity.last_run_at <= now < activity.last_run_at + pause:
        return Wait(f"The next run may start {pause.total_seconds():.0f} s after the last."), memory
    return Run(days), Memory(None if ready == pending.files else memory.unsettled_since, fingerprint, fruitless + 1)


def back_off(failures: int) -> timedelta:
    return min(FIRST_BACK_OFF * (1 << min(failures - 1, 16)), LONGEST_BACK_OFF) if failures else timedelta()


def _is_still(file: ChangedFile, settings: DaemonSettings, now: datetime) -> bool:
    # A time far ahead comes from another machine's clock, not from a write just now.
    return abs(now.timestamp() - file.mtime_ns / 1e9) >= settings.still_seconds


def _fingerprint(work: Pending) -> str:
    files = [(file.path, file.size, file.mtime_ns) for file in work.files]
    return stable_id(files, work.days, [item.reason for item in work.waiting if item.due], length=12)
