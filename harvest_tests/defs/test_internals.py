"""What `defs/internals.py` assumes of Dagster's private parts, held against what its public calls do."""

import re
from pathlib import Path

import dagster as dg
import sqlalchemy

import harvest_assets
from harvest_assets.defs import internals
from harvest_assets.defs.instance import open_instance
from harvest_assets.defs.jobs import DAYS

KEY, WEEK = dg.AssetKey("counted"), [f"2025-03-0{number}" for number in range(1, 8)]


def statuses(instance):
    return "".join(it.value[0] if it else "-" for it in instance.get_status_by_partition(KEY, WEEK, DAYS).values())


def test_no_other_module_imports_a_private_name():
    private = re.compile(r"^\s*(from|import) dagster\w*(\.\w+)*(\._| import _)", re.MULTILINE)
    files = Path(harvest_assets.__file__).parent.rglob("*.py")
    assert [file.name for file in files if private.search(file.read_text())] == ["internals.py"]


def test_days_recorded_in_bulk_read_back_as_if_reported_one_by_one(box):
    rows = {day: number % 2 for number, day in enumerate(WEEK)}
    with open_instance(box.home) as bulk, dg.DagsterInstance.ephemeral() as public:
        internals.record_days(bulk, {"counted": rows})
        for day, count in rows.items():
            metadata = {"dagster/partition_row_count": count}
            public.report_runless_asset_event(dg.AssetMaterialization(KEY, partition=day, metadata=metadata))

        def seen(instance):
            records = instance.fetch_materializations(KEY, limit=99).records
            events = [*(record.event_log_entry for record in records), instance.get_latest_materialization_event(KEY)]
            return [(event.run_id, event.asset_materialization) for event in events], statuses(instance)

        assert seen(bulk) == seen(public)
        internals.withdraw_days(bulk, ["counted"], WEEK[1:3])
        assert statuses(bulk) == "M--MMMM"


def test_a_planned_day_is_under_way_and_then_fails_with_its_run(box):
    during = []

    @dg.asset(partitions_def=DAYS)
    def counted(context: dg.AssetExecutionContext):
        internals.plan_days(context, ["counted"], [WEEK[0], WEEK[4]])
        during.append(statuses(context.instance))
        internals.record_days(context.instance, {"counted": {WEEK[0]: 1}}, context)
        raise ValueError

    with open_instance(box.home) as instance:
        assert not dg.materialize([counted], instance=instance, raise_on_error=False).success
        assert (during, statuses(instance)) == (["I---I--"], "M---F--")


def test_the_pooled_storage_builds_no_engine_once_it_is_warm(box):
    def use(instance):
        instance.report_runless_asset_event(dg.AssetMaterialization(KEY, tags={"dagster/data_version": "1"}))
        instance.get_runs(), instance.all_instigator_state()

    built = []

    def note(connection):
        built.append(connection.engine)

    with open_instance(box.home) as instance:
        sqlalchemy.event.listen(sqlalchemy.Engine, "engine_connect", note)
        try:
            use(instance), use(instance), use(instance)
        finally:
            sqlalchemy.event.remove(sqlalchemy.Engine, "engine_connect", note)
    assert len(set(built)) == 3
