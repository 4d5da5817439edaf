"""Keeps Dagster's storage bounded. Deleting a run its own way would make its partitions look unmaterialized."""

from typing import Any, cast

import dagster as dg
import sqlalchemy as sql
from dagster._core.storage.event_log import SqlEventLogStorage

from harvest_assets.store.home import Home
from harvest_assets.store.settings.daemon import DaemonSettings

_RUN_IDS: sql.BindParameter[Any] = sql.bindparam("run_ids", expanding=True)
_DELETE_CHECKS = sql.text("DELETE FROM asset_check_executions WHERE run_id IN :run_ids").bindparams(_RUN_IDS)
# All but the newest materialization of each partition, and any that was spared before and is newest no more.
_DELETE_EVENTS = sql.text("""
DELETE FROM event_logs
WHERE (run_id IN :run_ids OR dagster_event_type = 'ASSET_MATERIALIZATION' AND run_id NOT IN (
        SELECT run_id FROM event_logs WHERE dagster_event_type = 'PIPELINE_START' AND run_id IS NOT NULL))
  AND id NOT IN (
        SELECT max(id) FROM event_logs WHERE dagster_event_type = 'ASSET_MATERIALIZATION'
        GROUP BY asset_key, "partition")
""").bindparams(_RUN_IDS)
_DELETE_EVENT_TAGS = sql.text(
    "DELETE FROM asset_event_tags WHERE NOT EXISTS (SELECT 1 FROM event_logs WHERE event_logs.id = event_id)"
)
_AT_ONCE = 500  # Well within what SQLite can bind. The next run takes more.


def prune_history(home: Home, instance: dg.DagsterInstance) -> None:
    keep = DaemonSettings.load(home).keep_runs
    if instance.get_runs_count() <= keep + keep // 10:  # The slack spares most runs the work.
        return
    old = [run.run_id for run in instance.get_runs()[keep:] if run.is_finished][-_AT_ONCE:]
    with cast(SqlEventLogStorage, instance.event_log_storage).index_transaction() as connection:
        connection.execute(_DELETE_CHECKS, {"run_ids": old})
        connection.execute(_DELETE_EVENTS, {"run_ids": old})
        connection.execute(_DELETE_EVENT_TAGS)
    for run_id in old:
        instance.run_storage.delete_run(run_id)
