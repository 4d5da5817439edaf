"""The graph as the Dagster UI runs and shows it."""

import dagster as dg
import polars as pl
import pytest

from harvest_assets.definitions import defs
from harvest_assets.defs.launch import open_instance
from harvest_assets.store import lake
from harvest_assets.store.publish import publish
from harvest_assets.work import integrity
from harvest_tests.support.sessions import Session, days_ago

RULE = "From now on, always run the formatter before you commit."


def day(ago):
    return f"{days_ago(ago):%F}"


def row_counts(instance, asset):
    records = instance.fetch_materializations(dg.AssetKey(asset), limit=100).records
    return {r.partition_key: r.asset_materialization.metadata["dagster/partition_row_count"].value for r in records}


def test_every_asset_describes_itself_and_its_columns():
    specs = defs.resolve_all_asset_specs()
    assert len(specs) >= 8
    assert [spec.key for spec in specs if not spec.description or "dagster/column_schema" not in spec.metadata] == []


def test_a_range_from_the_ui_mines_those_days_and_counts_each(box):
    box.save(Session("a", start=days_ago(30)).says(RULE), days_old=30)
    box.save(Session("b", start=days_ago(28)).says("One.").says("Two."), days_old=28)
    box.save(Session("outside", start=days_ago(20)).says("Later."), days_old=20)
    box.harvest("track", "--all")
    tags = {"dagster/asset_partition_range_start": day(30), "dagster/asset_partition_range_end": day(28)}
    with open_instance(box.home) as instance:
        result = defs.resolve_job_def("harvest").execute_in_process(instance=instance, tags=tags)
        assert row_counts(instance, "turns") == {day(30): 1, day(29): 0, day(28): 2}

    assert [check.passed for check in result.get_asset_check_evaluations()] == [True] * 5
    assert box.column("select text from learnings") == [RULE]
    assert "1 older session" in box.harvest("run").stdout


def test_the_cli_records_one_run_with_only_the_days_that_have_data(box):
    box.ingest(Session("a", start=days_ago(300)).says("One."), Session("b", start=days_ago(2)).says("Two.").runs("ls"))
    with open_instance(box.home) as instance:
        assert [run.is_success for run in instance.get_runs(dg.RunsFilter(job_name="harvest"))] == [True]
        assert row_counts(instance, "turns") == {day(300): 1, day(2): 3}


@pytest.mark.parametrize(
    ("damage", "check"),
    [
        (lambda rows: pl.concat([rows, rows]), integrity.repeated_ids),
        (lambda rows: rows.with_columns(text=pl.lit("Something else.")), integrity.false_quotes),
        (lambda rows: rows.with_columns(turn_id=pl.lit("gone")), integrity.dangling_edges),
    ],
)
def test_the_checks_catch_what_they_are_for(box, damage, check):
    box.ingest(Session("a").says(RULE))
    assert check(box.home) == 0
    listing = lake.read_listing(box.home, lake.PUBLISHED)
    [file] = listing.files["turns"]
    path = box.home.lake / file.name
    damage(pl.read_parquet(path)).write_parquet(path)
    listing.files["turns"] = [file._replace(size=path.stat().st_size)]
    publish(box.home, listing)
    assert check(box.home) > 0


def test_unknown_records_fail_a_check_but_not_the_run(box):
    session = Session("drifted").says("Hello.")
    box.put(session.path, session.encode() + b'{"type": "hologram", "text": "Hi."}\n')
    assert "records_are_understood failed" in box.ingest().stdout
    assert box.column("select text from turns") == ["Hello."]
