"""The store's own Dagster instance, shared by the CLI, the UI and the daemon.

Its local history holds nothing that cannot be made again, so a damaged one is replaced.
"""

import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import dagster as dg
import sqlalchemy
import yaml

from harvest_assets.admin.daemon.hosting import history_files
from harvest_assets.defs.internals import (
    STORAGE_MODULES,
    create_postgres_tables,
    history_folder,
    record_days,
    schedules_folder,
)
from harvest_assets.pipeline.days.status import backfill_note, finished_days, row_counts
from harvest_assets.pipeline.unattended import log
from harvest_assets.store.atomic import write_if_changed
from harvest_assets.store.errors import HarvestError, causes_of
from harvest_assets.store.home import Home
from harvest_assets.store.ledger_damage import is_out_of_reach, is_sound
from harvest_assets.store.locks import hold
from harvest_assets.store.settings.sections import ClusterSettings

T = TypeVar("T")

# The checkout's dagster.yaml repeats these.
SHARED_CONFIGURATION: dict[str, Any] = {
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},  # The UI would open with a form that asks for an email address.
    "concurrency": {"runs": {"max_concurrent_runs": 1}},
    "run_queue": {"dequeue_interval_seconds": 2},
    # Fails a run that never starts, which would keep its place in the queue.
    "run_monitoring": {"enabled": True, "poll_interval_seconds": 15, "start_timeout_seconds": 120},
    # No asset uses these, and their daemons would poll for nothing.
    "auto_materialize": {"enabled": False, "use_sensors": False},
    "freshness": {"enabled": False},
    "retention": {
        "sensor": {"purge_after_days": {"skipped": 1, "failure": 1, "success": 7}},
        "schedule": {"purge_after_days": 30},
    },
    # Capturing would take over the terminal's streams, and might keep transcript text.
    "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"},
}


def open_instance(home: Home) -> dg.DagsterInstance:
    url = ClusterSettings.usable(home).postgres_url
    configuration = yaml.safe_dump(SHARED_CONFIGURATION | (postgres_storage(url) if url else _local_storage(home)))
    with hold(home.lock_path("dagster-instance")):  # Another process may write other settings meanwhile.
        write_if_changed(home.dagster / "dagster.yaml", f"# Harvest rewrites this file.\n{configuration}".encode())
        try:
            is_new = bool(url) and create_postgres_tables(_with_driver(url))
            instance = dg.DagsterInstance.from_config(str(home.dagster))
            if is_new:  # Marks the data migrations as done, without which Dagster takes slower queries.
                instance.upgrade()
                instance.reindex()
        except Exception as error:
            reason = str(error.__cause__ or error).strip().partition("\n")[0]
            place = "the database of cluster.postgres_url" if url else home.dagster
            raise HarvestError(f"Dagster cannot use its storage in {place}: {reason}") from error
    return instance


def postgres_storage(url: str) -> dict[str, Any]:
    return {"storage": {"postgres": {"postgres_url": _with_driver(url)}}}


def _with_driver(url: str) -> str:
    """dagster-postgres installs psycopg2, which SQLAlchemy no longer takes by default."""
    return url.replace("postgresql:", "postgresql+psycopg2:", 1)


def _local_storage(home: Home) -> dict[str, Any]:
    def pooled(name: str, folder: str) -> dict[str, Any]:
        return {"module": "harvest_assets.defs.internals", "class": name, "config": {"base_dir": folder}}

    return {
        # One file for all runs is several times faster than the default of one per run.
        "event_log_storage": pooled("PooledEventLogStorage", history_folder(home)),
        "run_storage": pooled("PooledRunStorage", history_folder(home)),
        "schedule_storage": pooled("PooledScheduleStorage", schedules_folder(home)),
    }


def rebuilding_history(home: Home, action: Callable[[], T]) -> T:
    """Does `action`, and once more on a new history if the old one turns out to be damaged."""
    try:
        return action()
    except Exception as error:
        if ClusterSettings.usable(home).postgres_url or not _shows_damage(error):
            raise
    _rebuild(home)
    return action()


def rebuild_if_damaged(home: Home) -> None:
    """Rebuilds Dagster's history if it is damaged. For what runs long, and would not meet the damage at its start."""
    if not all(map(is_sound, history_files(home))):
        _rebuild(home)


def _shows_damage(error: Exception) -> bool:
    """A garbled row passes SQLite and fails in whatever decodes it, so the place of the error tells, not its class."""
    causes = causes_of(error)
    if any(isinstance(it, OSError | MemoryError) or is_out_of_reach(it) for it in causes):
        return False
    frames = (frame for cause in causes for frame, _ in traceback.walk_tb(cause.__traceback__))
    return any(isinstance(cause, sqlalchemy.exc.DatabaseError) for cause in causes) or any(
        frame.f_globals.get("__name__", "").startswith(STORAGE_MODULES) for frame in frames
    )


def _rebuild(home: Home) -> None:
    """Past runs are lost. The days that the lake holds show as materialized again."""
    with hold(home.lock_path("dagster-instance")), home.scratch() as discarded:
        for folder in map(Path, (history_folder(home), schedules_folder(home))):
            folder.rename(Path(discarded, folder.name))
        with open_instance(home) as instance:
            record_days(instance, row_counts(home, finished_days(home)))
        backfill_note(home).unlink(missing_ok=True)
    log(home, "Dagster's run history was damaged, and has been started anew.")


def switched_off(home: Home) -> list[str]:
    """The sensor and schedules that someone stopped in the UI."""
    with open_instance(home) as instance:
        return sorted(state.instigator_name for state in instance.all_instigator_state() if not state.is_running)
