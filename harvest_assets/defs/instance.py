"""The store's own Dagster instance, shared by the CLI, the UI and the daemon."""

import os
from typing import Any

import yaml

from harvest_assets.store.atomic import write_if_changed
from harvest_assets.store.home import Home

CODE_LOCATION = "harvest"


def prepare_instance(home: Home) -> dict[str, str]:
    """Writes its configuration, and returns the environment in which Dagster's own programs use it."""
    home.create()
    location = {"module_name": "harvest_assets.definitions", "location_name": CODE_LOCATION}
    files = {"dagster.yaml": _configuration(home), "workspace.yaml": {"load_from": [{"python_module": location}]}}
    for name, content in files.items():
        write_if_changed(home.dagster / name, f"# Harvest rewrites this file.\n{yaml.safe_dump(content)}".encode())
    return {**os.environ, "DAGSTER_HOME": str(home.dagster), "HARVEST_HOME": str(home.root)}


def _configuration(home: Home) -> dict[str, Any]:
    return {
        "telemetry": {"enabled": False},
        "concurrency": {"runs": {"max_concurrent_runs": 1}},
        # One file for all runs is several times faster than the default of one per run.
        "event_log_storage": {
            "module": "dagster._core.storage.event_log",
            "class": "ConsolidatedSqliteEventLogStorage",
            "config": {"base_dir": str(home.dagster / "history")},
        },
        # Capturing would take over the terminal's streams, and might keep transcript text.
        "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"},
    }
