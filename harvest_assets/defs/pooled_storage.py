"""Dagster's SQLite storage of events, runs and ticks, with its connections kept open.

Dagster's own classes build an engine for every statement, so they compile each one again and checkpoint the file
after it. That takes most of the time of a small run, and of an idle daemon.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self, cast

import sqlalchemy
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage
from dagster._core.storage.runs import SqliteRunStorage
from dagster._core.storage.schedules import SqliteScheduleStorage
from dagster._serdes import ConfigurableClassData

_BUSY_SECONDS = 30


def _follow_file(path: Path, _: object, entry: sqlalchemy.pool.ConnectionPoolEntry, __: object) -> None:
    """Reconnects once another process has rebuilt the history."""
    inode = path.stat().st_ino
    if entry.info.setdefault("inode", inode) != inode:
        raise sqlalchemy.exc.DisconnectionError


class _Pooled:
    _conn_string: str

    @cached_property
    def _engine(self) -> sqlalchemy.Engine:
        engine = sqlalchemy.create_engine(self._conn_string, max_overflow=-1, connect_args={"timeout": _BUSY_SECONDS})
        # With a write-ahead log, a power cut can then lose the last events, but cannot damage the file.
        sqlalchemy.event.listen(engine, "connect", lambda db, _: db.execute("PRAGMA synchronous = NORMAL"))
        sqlalchemy.event.listen(engine, "checkout", partial(_follow_file, Path(engine.url.database or "")))
        return engine

    @contextmanager
    def connect(self) -> Iterator[sqlalchemy.Connection]:
        with self._engine.begin() as connection:
            yield connection

    def dispose(self) -> None:
        self._engine.dispose()


class PooledEventLogStorage(_Pooled, ConsolidatedSqliteEventLogStorage):
    _connect = _Pooled.connect

    def dispose(self) -> None:
        ConsolidatedSqliteEventLogStorage.dispose(self)  # type: ignore[no-untyped-call]
        super().dispose()


class PooledRunStorage(_Pooled, SqliteRunStorage):
    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData | None, config_value: Any) -> Self:
        return cls.from_local(config_value["base_dir"], inst_data)


class PooledScheduleStorage(_Pooled, SqliteScheduleStorage):
    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData | None, config_value: Any) -> Self:
        return cast(Self, cls.from_local(config_value["base_dir"], inst_data))
