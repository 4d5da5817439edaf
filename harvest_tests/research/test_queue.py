"""The queue, its order, its schedule and its cadence."""

from datetime import timedelta

import dagster as dg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvest_assets.cli.researching import run_research
from harvest_assets.defs.instance import open_instance
from harvest_assets.defs.research import research_schedule
from harvest_assets.defs.resources import RESOURCES
from harvest_assets.research.queue import CATEGORY_DAYS, Target, checked_destination, next_interval
from harvest_assets.research.worker import work
from harvest_assets.store.clock import now, stamp
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.settings.sections import ResearchSettings
from harvest_tests.support.research import one_pass

SETTINGS = ResearchSettings()


def researched(box, *options):
    return [report["term"] for report in box.json("research", "run", *options)]


def in_ledger(box, statement, *values):
    with open_ledger(box.home) as ledger:
        ledger.execute(statement, values)


def test_a_term_is_queued_once_until_it_is_asked_for_again(box):
    def add(*arguments):
        return box.json("research", "add", *arguments)["outcome"]

    assert add("Frost Gate", "--dry-run") == "queued"
    assert box.json("research", "list") == []
    assert add("Frost Gate", "--category", "settled") == "queued"
    assert add("  frost   GATE ", "--project", "/somewhere") == "pending"
    assert one_pass(box)["term"] == "Frost Gate"
    assert add("frostgate") == "known"
    assert researched(box) == []
    assert add("frost gate", "--again") == "queued"
    box.harvest("research", "drop", "FROST GATE")
    assert researched(box) == []
    (target,) = box.json("research", "list")
    assert (target["status"], target["interval_days"], target["passes"]) == ("dropped", 45, 1)


def test_targets_go_by_priority_depth_and_age_and_a_crashed_one_returns(box):
    for term, priority in (("deep", 0), ("older", 0), ("newer", 0), ("urgent", 5)):
        box.harvest("research", "add", term, "--priority", priority)
    in_ledger(box, "UPDATE research_targets SET depth = 2 WHERE term = 'deep'")
    assert researched(box, "--dry-run", "--limit", 9) == ["urgent", "older", "newer", "deep"]
    in_ledger(box, "UPDATE research_targets SET status = 'in_progress' WHERE term = 'newer'")

    assert researched(box, "--limit", 2) == ["urgent", "older"]
    assert box.column("select term from research_targets where status = 'pending' order by 1") == ["deep", "newer"]


def test_the_schedule_is_off_until_turned_on_and_revisits_what_is_due(box):
    instance = open_instance(box.home)

    def tick():
        with dg.build_schedule_context(instance, resources={"scope": RESOURCES["scope"]}) as context:
            return research_schedule(context)

    box.harvest("research", "add", "frost gate")
    assert isinstance(tick(), dg.SkipReason)
    assert run_research(box.home, unattended=True) == []

    box.harvest("research", "schedule", "on")
    assert tick().run_config["resources"]["scope"]["config"]["unattended"]
    assert [report.status for report in run_research(box.home, unattended=True)] == ["known"]

    long_ago = stamp(now() - timedelta(days=11))
    in_ledger(box, "UPDATE research_targets SET due_at = ?", long_ago)
    assert isinstance(tick(), dg.SkipReason), "it rests after a pass"
    in_ledger(box, "UPDATE research_targets SET started_at = ?", long_ago)
    assert isinstance(tick(), dg.RunRequest)

    an_hour_ago = stamp(now() - timedelta(hours=1))
    in_ledger(box, "UPDATE research_targets SET problem = 'it failed', started_at = ?", an_hour_ago)
    assert isinstance(tick(), dg.SkipReason), "what failed is not paid for again every hour"
    in_ledger(box, "UPDATE research_targets SET started_at = ?", long_ago)
    assert isinstance(tick(), dg.RunRequest)

    box.harvest("research", "schedule", "off")
    assert isinstance(tick(), dg.SkipReason)
    assert not work(box.home, None, paid=True, unattended=True), "a run that was queued before does nothing"

    box.harvest("research", "schedule", "on")
    instance.add_run(dg.DagsterRun("research", status=dg.DagsterRunStatus.STARTING))
    assert "has not ended" in tick().skip_message


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["add", " ? "], "at least one letter"),
        (["add", "x" * 201], "200 characters"),
        (["add", "gate", "--destination", "../outside"], "inside the vault"),
        (["show", "nothing"], "no research target"),
        (["approve", "nothing"], "no brief"),
    ],
)
def test_a_mistake_is_named(shared_box, arguments, cause):
    assert cause in shared_box.harvest("research", *arguments, exit_code=1).stderr


@given(st.text("ab./\\: ~\0", max_size=8))
def test_a_destination_stays_inside_the_vault(text):
    try:
        folders = checked_destination(text).split("/")
    except HarvestError:
        return
    assert all(name and name[0] not in ".~" and not set(name) & set("\\:\0") for name in folders)


@given(st.sampled_from(list(CATEGORY_DAYS)), st.lists(st.booleans(), max_size=20))
def test_the_interval_halves_or_grows_by_half_within_its_bounds(category, findings):
    interval = None
    for found in findings:
        unbounded = (interval or CATEGORY_DAYS[category]) * (0.5 if found else 1.5)
        interval = next_interval(Target("term", category=category, interval_days=interval), found, SETTINGS)
        assert interval == sorted([0.5, unbounded, 90])[1]
