"""The first run of a store, killed while Dagster's tables are created."""

import shutil
import signal
import subprocess
import sys

import pytest

from harvest_assets.defs.instance import open_instance
from harvest_tests.cluster import servers
from harvest_tests.support.sessions import Session

DIE_AFTER_STATEMENT = """
import os, signal, sys, sqlalchemy
@sqlalchemy.event.listens_for(sqlalchemy.Engine, "after_cursor_execute")
def die(connection, cursor, statement, *rest):
    if statement.strip().startswith(sys.argv[1]):
        os.kill(os.getpid(), signal.SIGKILL)
from harvest_assets.cli import main
main(["backfill"])
"""


def assert_kills_leave_usable_storage(box):
    shutil.rmtree(box.home.dagster)  # Other tests start with the tables made.
    box.save(Session("one").says("Hello."))
    box.harvest("track", "--all")
    for table in ("runs", "event_logs", "jobs"):  # One of each storage, and never its last.
        killed = subprocess.run([sys.executable, "-c", DIE_AFTER_STATEMENT, f"CREATE TABLE {table} "])
        assert killed.returncode == -signal.SIGKILL, table
    box.harvest("backfill")
    assert box.column("select text from turns") == ["Hello."]
    with open_instance(box.home) as instance:
        assert {run.is_success for run in instance.get_runs()} == {True}
        assert instance.all_instigator_state() == []
        assert instance.event_log_storage.has_secondary_index("asset_key_table")


def test_in_sqlite(box):
    assert_kills_leave_usable_storage(box)
    assert {path.name for path in box.home.dagster.iterdir()} == {
        "dagster.yaml",
        "empty-days.txt",
        "history",
        "schedules",
    }


def test_in_postgres(box, tmp_path):
    pytest.importorskip("dagster_postgres", reason="Needs the cluster extra")
    if not servers.installed("initdb"):
        pytest.skip("Needs PostgreSQL")
    with servers.postgres(tmp_path) as url:
        box.harvest("config", "set", "cluster.postgres_url", url)
        assert_kills_leave_usable_storage(box)
