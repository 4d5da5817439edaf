"""All that Harvest takes from Dagster's private modules, each with its reason.

`test_internals.py` holds each against Dagster's public behaviour, so an upgrade that changes one fails there.
"""

import logging
import shutil
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

import dagster as dg
import sqlalchemy as sql
from dagster._core.events import AssetMaterializationPlannedData, StepMaterializationData
from dagster._core.storage.event_log import (
    ConsolidatedSqliteEventLogStorage,
    SqlEventLogStorage,
    SqlEventLogStorageMetadata,
)
from dagster._core.storage.runs import RunStorageSqlMetadata, SqliteRunStorage
from dagster._core.storage.schedules import ScheduleStorageSqlMetadata, SqliteScheduleStorage
from dagster._core.storage.sql import stamp_alembic_rev
from dagster._core.storage.sqlite import create_db_conn_string

from harvest_assets.store.home import Home
from harvest_assets.store.locks import hold

if TYPE_CHECKING:
    from dagster._core.launcher import RunLauncher
    from dagster._core.workspace.context import WorkspaceProcessContext

STORAGE_MODULES = tuple(f"dagster._core.storage.{name}" for name in ("runs", "event_log", "schedules"))
_BUSY_SECONDS = 30
_EVENTS, _EVENT_TAGS, _CHECKS = (
    SqlEventLogStorageMetadata.tables[name] for name in ("event_logs", "asset_event_tags", "asset_check_executions")
)
_MATERIALIZED = dg.DagsterEventType.ASSET_MATERIALIZATION.value
_ANY_DAY = "<day>"


# Pooled connections. Dagster's own classes build an engine for every statement, so they compile each one again and
# checkpoint the file after it. That takes half the time of a small run, and most of an idle daemon's.


def _follow_file(path: Path, _: object, entry: sql.pool.ConnectionPoolEntry, __: object) -> None:
    """Reconnects once another process has rebuilt the history."""
    inode = path.stat().st_ino
    if entry.info.setdefault("inode", inode) != inode:
        raise sql.exc.DisconnectionError


class _Pooled:
    _conn_string: str

    @cached_property
    def _engine(self) -> sql.Engine:
        engine = sql.create_engine(self._conn_string, max_overflow=-1, connect_args={"timeout": _BUSY_SECONDS})
        # With a write-ahead log, a power cut can then lose the last events, but cannot damage the file.
        sql.event.listen(engine, "connect", lambda db, _: db.execute("PRAGMA synchronous = NORMAL"))
        sql.event.listen(engine, "checkout", partial(_follow_file, Path(engine.url.database or "")))
        return engine

    @contextmanager
    def connect(self) -> Iterator[sql.Connection]:
        with self._engine.begin() as connection:
            yield connection

    def dispose(self) -> None:
        self._engine.dispose()

    @classmethod
    def in_folder(cls: Any, folder: str, name: str, inst_data: Any) -> Any:
        """`from_local` would load all of Dagster's migration scripts, only to learn that the tables are there."""
        if Path(folder, f"{name}.db").exists():
            storage = cls(create_db_conn_string(folder, name), inst_data)
            if sql.inspect(storage._engine).has_table("alembic_version"):
                return storage
            storage.dispose()
        return cls.from_local(folder, inst_data)


def _outside_a_rebuild(folder: str) -> AbstractContextManager[None]:
    """Dagster's own processes open the storage at any time, and would make its folder while that is being replaced."""
    return hold(Home(Path(folder).parents[1]).lock_path("dagster-instance"))


class PooledEventLogStorage(_Pooled, ConsolidatedSqliteEventLogStorage):
    _connect = _Pooled.connect

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        with _outside_a_rebuild(config_value["base_dir"]):
            return cls(config_value["base_dir"], inst_data)

    @cached_property
    def _schema(self) -> tuple[list[str], set[str]]:
        """The tables, and the columns of `asset_keys`. Dagster would look them up for every event of an asset."""
        inspector = sql.inspect(self._engine)
        return inspector.get_table_names(), {column["name"] for column in inspector.get_columns("asset_keys")}

    def has_table(self, table_name: str) -> bool:
        return table_name in self._schema[0]

    def _has_asset_key_col_on_connection(self, conn: sql.Connection, column_name: str) -> bool:
        return column_name in self._schema[1]

    def dispose(self) -> None:
        ConsolidatedSqliteEventLogStorage.dispose(self)  # type: ignore[no-untyped-call]
        super().dispose()


class PooledRunStorage(_Pooled, SqliteRunStorage):
    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        with _outside_a_rebuild(config_value["base_dir"]):
            return cast(Self, cls.in_folder(config_value["base_dir"], "runs", inst_data))


class PooledScheduleStorage(_Pooled, SqliteScheduleStorage):
    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        with _outside_a_rebuild(config_value["base_dir"]):
            return cast(Self, cls.in_folder(config_value["base_dir"], "schedules", inst_data))


class StoreRuns(PooledRunStorage):
    """With `StoreEvents`, points plain `dagster dev`, whose storage is otherwise thrown away, at the store's."""

    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cast(Self, cls.in_folder(history_folder(Home.from_env()), "runs", inst_data))


class StoreEvents(PooledEventLogStorage):
    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls(history_folder(Home.from_env()), inst_data)


# Tables made all or not at all. Dagster creates them one by one and takes the first for proof of the rest, so a kill
# in between would be for good.


def history_folder(home: Home) -> str:
    """Where Dagster keeps runs by default, and Harvest the events too."""
    return _built_aside(home, "history", SqliteRunStorage.from_local, ConsolidatedSqliteEventLogStorage)


def schedules_folder(home: Home) -> str:
    return _built_aside(home, "schedules", SqliteScheduleStorage.from_local)


def create_postgres_tables(url: str) -> bool:
    """Says whether they were missing."""
    from dagster_postgres.run_storage import run_storage
    from dagster_postgres.utils import pg_alembic_config

    with sql.create_engine(url, poolclass=sql.NullPool).begin() as connection:
        connection.execute(sql.text("SELECT pg_advisory_xact_lock(hashtext('harvest'))"))  # Across hosts.
        if sql.inspect(connection).has_table("runs"):
            return False
        for tables in (RunStorageSqlMetadata, SqlEventLogStorageMetadata, ScheduleStorageSqlMetadata):
            tables.create_all(connection)
        stamp_alembic_rev(pg_alembic_config(run_storage.__file__), connection)
        return True


def _built_aside(home: Home, name: str, *storages: Callable[[str], object]) -> str:
    folder, draft = home.dagster / name, home.dagster / ".draft"
    with hold(home.lock_path("dagster-instance")):
        if not folder.exists():
            shutil.rmtree(draft, ignore_errors=True)
            for create in storages:
                create(str(draft))
            draft.rename(folder)
    return str(folder)


# The status of days. A public run covers one unbroken range, and plans and materializes all of it at a millisecond or
# more for each asset and day. No public call plans a day, or takes its materialization back.


def plan_days(context: dg.AssetExecutionContext, assets: Collection[str], days: Sequence[str]) -> None:
    """Makes the days show as under way, and as failed if the run fails before it has materialized them."""
    for asset in assets:
        data = AssetMaterializationPlannedData(dg.AssetKey(asset), partition=_ANY_DAY)
        _store(context.instance, context, [(day, data) for day in days])


def record_days(
    instance: dg.DagsterInstance,
    rows: Mapping[str, Mapping[str, int]],
    context: dg.AssetExecutionContext | None = None,
) -> None:
    """Materializations, from the row counts by asset and day. With no context, they belong to no run."""
    for asset, counts in rows.items():
        kinds = {count: _materialization(asset, count) for count in set(counts.values())}
        _store(instance, context, [(day, kinds[counts[day]]) for day in sorted(counts)])


def withdraw_days(instance: dg.DagsterInstance, assets: Collection[str], days: Collection[str]) -> None:
    """Makes the days show as missing again."""
    if not days:
        return
    keys = [dg.AssetKey(asset) for asset in assets]
    of_days = _EVENTS.c.asset_key.in_([key.to_string() for key in keys]) & _EVENTS.c.partition.in_(days)
    with _events(instance).index_transaction() as connection:
        connection.execute(_EVENTS.delete().where(of_days, _EVENTS.c.dagster_event_type == _MATERIALIZED))
    for key in keys:
        _events(instance).wipe_asset_cached_status(key)


def _materialization(asset: str, rows: int) -> StepMaterializationData:
    metadata = {"dagster/partition_row_count": rows}
    return StepMaterializationData(dg.AssetMaterialization(asset, partition=_ANY_DAY, metadata=metadata))


_DayEvent = StepMaterializationData | AssetMaterializationPlannedData


def _store(
    instance: dg.DagsterInstance, context: dg.AssetExecutionContext | None, events: Sequence[tuple[str, _DayEvent]]
) -> None:
    """One asset's events in one statement. Those that differ only in their day are serialized once."""
    if not events:
        return
    storage, distinct = _events(instance), {id(data): data for _, data in events}
    row_of = cache(lambda key: storage._event_to_row(_entry(context, distinct[key])))
    rows = [
        (row := row_of(id(data))) | {"partition": day, "event": row["event"].replace(_ANY_DAY, day)}
        for day, data in events
    ]
    if rows[:-1]:
        with storage.index_transaction() as connection:
            connection.execute(_EVENTS.insert(), rows[:-1])
    # The last goes the ordinary way, which also updates the asset's own record.
    storage.store_event(dg.deserialize_value(rows[-1]["event"], dg.EventLogEntry))


def _entry(context: dg.AssetExecutionContext | None, data: _DayEvent) -> dg.EventLogEntry:
    kind = _MATERIALIZED
    if isinstance(data, AssetMaterializationPlannedData):
        kind = dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED.value
    job, run_id, step = (context.run.job_name, context.run.run_id, context.op_def.name) if context else ("", "", None)
    event = dg.DagsterEvent(kind, job, event_specific_data=data, message=_ANY_DAY, step_key=step)
    return dg.EventLogEntry(None, logging.DEBUG, "", run_id, time.time(), step, job, event)  # type: ignore[no-untyped-call]


# Deleting. The public `delete_run` takes the run's materializations along, so its days would look missing.


def delete_runs(instance: dg.DagsterInstance, run_ids: Collection[str]) -> None:
    """Deletes the runs and their events, except the newest materialization of each partition, and any that was spared
    before and is newest no more.
    """
    is_materialization = _EVENTS.c.dagster_event_type == _MATERIALIZED
    newest = sql.select(sql.func.max(_EVENTS.c.id)).where(is_materialization).group_by("asset_key", "partition")
    started = _EVENTS.c.dagster_event_type == dg.DagsterEventType.RUN_START.value
    of_no_run = _EVENTS.c.run_id.not_in(sql.select(_EVENTS.c.run_id).where(started).correlate(None))
    unwanted = _EVENTS.c.run_id.in_(run_ids) | (is_materialization & of_no_run)
    with _events(instance).index_transaction() as connection:
        connection.execute(_CHECKS.delete().where(_CHECKS.c.run_id.in_(run_ids)))
        connection.execute(_EVENTS.delete().where(unwanted, _EVENTS.c.id.not_in(newest.correlate(None))))
        connection.execute(_EVENT_TAGS.delete().where(_EVENT_TAGS.c.event_id.not_in(sql.select(_EVENTS.c.id))))
    for run_id in run_ids:
        instance.run_storage.delete_run(run_id)


def erase_errors(instance: dg.DagsterInstance, this_run: str) -> None:
    """An error can quote a transcript, and a warning names its file. The runs keep their status."""
    kinds = dg.DagsterEventType
    erased = [kind.value for kind in (kinds.STEP_FAILURE, kinds.RUN_FAILURE, kinds.ASSET_CHECK_EVALUATION)]
    storage = _events(instance)
    with storage.index_transaction() as connection:
        connection.execute(_CHECKS.delete().where(_CHECKS.c.run_id != this_run))
        earlier = _EVENTS.c.run_id != this_run
        connection.execute(_EVENTS.delete().where(earlier, _EVENTS.c.dagster_event_type.in_(erased)))
    if isinstance(storage, PooledEventLogStorage):  # Deleted rows stay in free pages, and in the log.
        with storage._engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql("VACUUM")
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")


def _events(instance: dg.DagsterInstance) -> SqlEventLogStorage:
    return cast(SqlEventLogStorage, instance.event_log_storage)


# Two things that Dagster offers only as commands.


def open_workspace(instance: dg.DagsterInstance, workspace_file: Path) -> "WorkspaceProcessContext":
    """Opens the workspace for the UI.

    The command `dagster-webserver` can neither check the Host header nor show a digest.
    """
    from dagster._core.workspace.context import WorkspaceProcessContext
    from dagster._core.workspace.load_target import WorkspaceFileTarget

    return WorkspaceProcessContext(instance, WorkspaceFileTarget([str(workspace_file)]), dg.__version__)


def launch_run(
    instance: dg.DagsterInstance, launcher: "RunLauncher[Any]", module: str, job_name: str, arguments: Mapping[str, Any]
) -> str:
    """Launches a run for a cluster, whose workers get some runs of an instance that launches its others itself.

    Returns the id.
    """
    from dagster._core.definitions.reconstruct import ReconstructableRepository
    from dagster._core.launcher import LaunchRunContext

    job = ReconstructableRepository.for_module(module, "defs").get_reconstructable_job(job_name)
    run = instance.create_run_for_job(job.get_definition(), job_code_origin=job.get_python_origin(), **arguments)
    launcher.launch_run(LaunchRunContext(run, None))
    return run.run_id
