"""Dagster's storage, for someone who never runs the daemon."""

import sqlite3
from contextlib import closing
from pathlib import Path

import dagster as dg
import yaml

from harvest_assets.defs.instance import SHARED_CONFIGURATION, open_instance
from harvest_assets.defs.launch import run_graph


@dg.asset(partitions_def=dg.StaticPartitionsDefinition(["a", "b", "c"]))
def counted(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
    return dg.MaterializeResult(metadata={"run": context.run.run_id})


@dg.asset(check_specs=[dg.AssetCheckSpec("fine", asset="checked")])
def checked() -> dg.MaterializeResult:
    return dg.MaterializeResult(check_results=[dg.AssetCheckResult(passed=True)])


JOB = dg.Definitions(assets=[counted, checked], jobs=[dg.define_asset_job("small")]).resolve_job_def("small")


def size(home):
    """The rows of every table, and the number of files."""
    rows = {}
    for path in home.dagster.rglob("*.db"):
        with closing(sqlite3.connect(path)) as db:
            for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                rows[path.name, table] = db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
    return rows, len([path for path in home.dagster.rglob("*") if ".db" not in path.name])


def test_storage_stops_growing_and_every_partition_keeps_its_newest_materialization(box):
    box.harvest("config", "set", "daemon.keep_runs", "1")

    def run(partitions):
        for partition in partitions:
            run_graph(box.home, JOB, {"partition_key": partition})
        return size(box.home)

    assert run("abcc") == run("bcc")
    with open_instance(box.home) as instance:
        assert instance.get_runs_count() == 2
        assert instance.get_materialized_partitions(counted.key) == {"a", "b", "c"}
        kept = instance.fetch_materializations(counted.key, limit=99, ascending=True).records
        assert [record.partition_key for record in kept] == ["a", "b", "c", "c"]


def test_the_checkout_configures_dagster_dev_like_the_store():
    checkout = yaml.safe_load((Path(__file__).parents[2] / "dagster.yaml").read_text())
    assert SHARED_CONFIGURATION.items() <= checkout.items()
