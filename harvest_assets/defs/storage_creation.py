"""Creates Dagster's tables all or not at all.

Dagster creates them one by one and takes the first for proof of the rest, so a kill in between would be for good.
"""

import shutil
from collections.abc import Callable

import sqlalchemy
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage, SqlEventLogStorageMetadata
from dagster._core.storage.runs import RunStorageSqlMetadata, SqliteRunStorage
from dagster._core.storage.schedules import ScheduleStorageSqlMetadata, SqliteScheduleStorage
from dagster._core.storage.sql import stamp_alembic_rev

from harvest_assets.store.home import Home
from harvest_assets.store.locks import hold


def history_folder(home: Home) -> str:
    """Where Dagster keeps runs by default, and Harvest the events too."""
    return _built_aside(home, "history", SqliteRunStorage.from_local, ConsolidatedSqliteEventLogStorage)


def schedules_folder(home: Home) -> str:
    return _built_aside(home, "schedules", SqliteScheduleStorage.from_local)


def create_postgres_tables(url: str) -> bool:
    """Says whether they were missing."""
    from dagster_postgres.run_storage import run_storage
    from dagster_postgres.utils import pg_alembic_config

    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin() as connection:
        connection.execute(sqlalchemy.text("SELECT pg_advisory_xact_lock(hashtext('harvest'))"))  # Across hosts.
        if sqlalchemy.inspect(connection).has_table("runs"):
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
