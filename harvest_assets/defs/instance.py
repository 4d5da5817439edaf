"""The store's own Dagster instance, shared by the CLI, the UI and the daemon."""

from typing import Any

import dagster as dg
import yaml

from harvest_assets.defs.internals import create_postgres_tables, history_folder, schedules_folder
from harvest_assets.store.atomic import write_if_changed
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.locks import hold
from harvest_assets.store.settings.cluster import ClusterSettings

CODE_LOCATION = "harvest"
DEFINITIONS_MODULE = "harvest_assets.definitions"

# The checkout's dagster.yaml repeats these.
SHARED_CONFIGURATION: dict[str, Any] = {
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},  # The UI would open with a form that asks for an email address.
    "concurrency": {"runs": {"max_concurrent_runs": 1}},
    "run_queue": {"dequeue_interval_seconds": 2},
    "run_launcher": {"module": "harvest_assets.defs.hosting.launcher", "class": "ProcessRunLauncher"},
    # Fails a run whose process was killed, which would keep its place in the queue.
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
