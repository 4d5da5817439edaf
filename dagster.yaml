# For `dagster dev` in a checkout. The `harvest` command writes its own copy into the store's `dagster/` folder.
telemetry:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: 1
