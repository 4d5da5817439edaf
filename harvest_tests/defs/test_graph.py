"""The graph as the Dagster UI runs and shows it."""

import dagster as dg
import pytest

from harvest_assets.definitions import defs
from harvest_assets.defs.instance import open_instance
from harvest_assets.defs.jobs import DAYS, run_arguments
from harvest_assets.pipeline.days import stages
from harvest_assets.pipeline.days.status import DAILY_TABLES
from harvest_assets.store.tables import published_tables
from harvest_tests.support.sessions import Session, days_ago

RULE = "From now on, always run the formatter before you commit."
RANGE = ("dagster/asset_partition_range_start", "dagster/asset_partition_range_end")


def day(ago):
    return f"{days_ago(ago):%F}"


def row_counts(box, asset):
    with open_instance(box.home) as instance:
        records = instance.fetch_materializations(dg.AssetKey(asset), limit=1000, ascending=True).records
    return {r.partition_key: r.asset_materialization.metadata["dagster/partition_row_count"].value for r in records}


def statuses(box, asset, *ages):
    with open_instance(box.home) as instance:
        found = instance.get_status_by_partition(dg.AssetKey(asset), [day(age) for age in ages], DAYS)
    return [status.value.lower() if status else "missing" for status in found.values()]


def last_run(box):
    with open_instance(box.home) as instance:
        return instance.get_runs(limit=1)[0]


def test_every_published_table_is_an_asset_with_its_own_schema():
    specs = {spec.key.path[-1]: spec for spec in defs.resolve_all_asset_specs()}
    assert all(spec.description for spec in specs.values())
    worn = {name: spec.metadata["dagster/table_name"] for name, spec in specs.items() if spec.metadata}
    assert {name: table for name, table in worn.items() if name != table} == {"provenance_edges": "edges"}
    assert {published.table.name for published in published_tables()} <= set(worn.values())


def test_a_range_from_the_ui_mines_those_days_counts_each_and_writes_their_digests(box):
    box.save(Session("a", start=days_ago(30)).says(RULE), days_old=30)
    box.save(Session("b", start=days_ago(28)).says("One.").says("Two."), days_old=28)
    box.save(Session("outside", start=days_ago(20)).says("Later."), days_old=20)
    box.harvest("track", "--all")
    box.harvest("config", "set", "digest.time_zone", "UTC")
    with open_instance(box.home) as instance:
        tags = dict(zip(RANGE, (day(30), day(28)), strict=True))
        result = defs.resolve_job_def("harvest").execute_in_process(instance=instance, tags=tags)
    assert row_counts(box, "turns") == {day(30): 1, day(29): 0, day(28): 2}
    assert statuses(box, "daily_digest", 30, 29, 28) == ["materialized"] * 3
    assert sorted(path.stem for path in box.home.digests.glob("*.md")) == [day(30), day(28)]
    assert [check.passed for check in result.get_asset_check_evaluations()] == [True] * 6
    assert box.column("select text from learnings") == [RULE]
    assert "1 older session" in box.harvest("run").stdout

    with open_instance(box.home) as instance:  # What a cluster's worker runs.
        assert defs.resolve_job_def("days").execute_in_process(instance=instance, **run_arguments([day(20)])).success


def test_a_backfill_is_listed_with_its_range_and_a_day_is_done_only_when_all_of_it_is(box):
    box.save(Session("recent", start=days_ago(30)).says("Resumed lately."))
    box.save(Session("old", start=days_ago(30)).says("Long ago."), days_old=30)
    box.save(Session("new", start=days_ago(2)).says("New."))
    box.harvest("track", "--all")
    box.harvest("run")
    assert statuses(box, "turns", 30, 29, 2) == ["missing", "missing", "materialized"]
    assert last_run(box).tags["days"] == f"{day(30)}, {day(2)}"

    box.harvest("backfill", "--from", day(32), "--to", day(29))
    assert [last_run(box).tags[tag] for tag in RANGE] == [day(32), day(29)]
    assert row_counts(box, "turns") == {day(32): 0, day(31): 0, day(30): 2, day(29): 0, day(2): 1}

    before = last_run(box).run_id
    box.harvest("backfill", "--from", day(50), "--to", day(49))
    assert statuses(box, "evidence", 51, 50, 49) == ["missing", "materialized", "materialized"]
    assert last_run(box).run_id == before

    box.save(Session("found later", start=days_ago(31)).says("Copied from a laptop."), days_old=31)
    box.harvest("run")
    assert statuses(box, "turns", 32, 31, 30) == ["materialized", "missing", "materialized"]


def test_only_the_day_that_failed_is_red_and_forget_erases_what_its_error_quoted(box, monkeypatch):
    real = stages.Stage.__call__

    def failing(stage, home, manifest):
        if (stage.name, manifest.day) == ("chunks", day(5)):
            raise ValueError("cannot chunk " + "walrus-marker"[::-1])
        return real(stage, home, manifest)

    with monkeypatch.context() as patch, pytest.raises(ValueError, match="cannot chunk"):
        patch.setattr(stages.Stage, "__call__", failing)
        box.ingest(*(Session(f"day {age}", start=days_ago(age)).says("Hello.") for age in (7, 5, 3)))
    assert statuses(box, "turns", 7, 6, 5, 3) == ["materialized"] * 4
    assert statuses(box, "candidates", 7, 6, 5, 3) == ["materialized", "materialized", "failed", "materialized"]
    assert box.files_holding("walrus-marker"[::-1])

    box.harvest("backfill")
    assert statuses(box, "candidates", 5) == ["materialized"]
    box.harvest("forget", "--session", Session("day 5").id, "--yes")
    assert box.files_holding("walrus-marker"[::-1]) == []


def test_row_counts_leave_out_a_forks_copies_whichever_is_mined_first(box):
    parent = Session("parent", start=days_ago(30)).says(RULE).runs("ls")
    fork = Session("fork", start=days_ago(28)).says("A day of its own.")
    fork.records += [record | {"sessionId": fork.id} for record in parent.records]
    box.save(parent, days_old=30)
    box.save(fork, days_old=28)
    box.harvest("track", "--all")
    for age in (28, 30):
        box.harvest("backfill", "--from", day(age), "--to", day(age))
    assert row_counts(box, "turns") == {day(30): 3, day(28): 1}
    for table in set(DAILY_TABLES) - {"clauses"}:
        assert [sum(row_counts(box, table).values())] == box.column(f"select count(*) from {table}"), table
