# For `dagster dev` in a checkout. The `harvest` command writes its own copy into the store's `dagster/` folder.

# Runs and events are those of the store. Sensors and schedules are not, so they start stopped.
run_storage: { module: harvest_assets.defs.internals, class: StoreRuns }
event_log_storage: { module: harvest_assets.defs.internals, class: StoreEvents }

telemetry: { enabled: false }
nux: { enabled: false }
concurrency:
  runs: { max_concurrent_runs: 1 }
run_queue: { dequeue_interval_seconds: 2 }
run_monitoring: { enabled: true, poll_interval_seconds: 15, start_timeout_seconds: 120 }
auto_materialize: { enabled: false, use_sensors: false }
freshness: { enabled: false }
retention:
  sensor:
    purge_after_days: { skipped: 1, failure: 1, success: 7 }
  schedule: { purge_after_days: 30 }
compute_logs: { module: dagster._core.storage.noop_compute_log_manager, class: NoOpComputeLogManager }
