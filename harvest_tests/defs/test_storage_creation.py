"""The first run of a store, killed while Dagster's tables are created."""

import shutil

import pytest

from harvest_assets.defs.instance import open_instance
from harvest_tests.cluster import servers
from harvest_tests.support.killing import after_statement, backfill_is_killed
from harvest_tests.support.sessions import Session


def assert_kills_leave_usable_storage(box):
    shutil.rmtree(box.home.dagster)  # Other tests start with the tables made.
    box.save(Session("one").says("Hello."))
    box.harvest("track", "--all")
    for table in ("runs", "event_logs", "jobs"):  # One of each storage, and never its last.
        assert backfill_is_killed(after_statement, f"CREATE TABLE {table} "), table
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
