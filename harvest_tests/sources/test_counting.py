"""What needs other transcripts to be seen: sessions that Codex imported, and a file that was mostly lost."""

import dagster as dg
import pytest

from harvest_assets.defs.instance import open_instance
from harvest_tests.sources.samples import PROJECT, at, lines
from harvest_tests.support.sessions import Session

REMARK = "Don't mock the database in these tests."


def imported(box, name, copied, continued=()):
    turns = [(f"external-import-turn-{n}", text) for n, text in enumerate(copied)]
    records = [{"type": "session_meta", "payload": {"id": name, "cwd": PROJECT, "timestamp": at()}}]
    for turn_id, text in [*turns, *((f"{name} goes on in Codex", text) for text in continued)]:
        events = ({"type": "task_started", "turn_id": turn_id}, {"type": "user_message", "message": text})
        records += [{"type": "event_msg", "payload": event} for event in events]
    box.put(f".codex/sessions/rollout-{name}.jsonl", lines(records))


@pytest.fixture(scope="module")
def store(shared_box):
    box = shared_box
    box.save(Session("original").says("Test the cart.").says(REMARK))
    imported(box, "copy", ["Test the cart.", REMARK], continued=["Now the search."])
    imported(box, "orphan", ["Fix the footer.", "Make it grey.", REMARK])
    long = Session("long")
    for number in range(2000):
        long.replies(f"Step {number}.")
    box.put(long.path, long.encode() + lines([{"type": "next-years-counter", "count": 3}] * 300))
    lost = Session("lost").says("Hello.").replies("Hi.").says("Go on.").replies("Done.")
    box.lost = box.put(lost.path, lost.encode() + lines([{"type": "next-years-prompt", "text": "Stop."}] * 30))
    box.report = box.ingest().stdout
    return box


def test_an_imported_prompt_counts_once_and_only_while_its_original_is_held(store):
    said = store.sql(
        "select session_id, list(text order by seq) as said from turns join sessions using (session_id) "
        "where agent = 'codex' group by all"
    )
    assert {row["session_id"]: row["said"] for row in said} == {
        "copy": ["Now the search."],
        "orphan": ["Fix the footer.", "Make it grey.", REMARK],
    }


def test_one_lost_file_in_a_long_history_is_a_warning_that_names_it(store):
    named = f"{store.lost} (30 of 34 records)"
    assert named in store.harvest("doctor", "--json").stdout
    assert f"Warning (records_are_understood): Records of 1 file are not understood: {named}." in store.report
    with open_instance(store.home) as instance:
        key = dg.AssetCheckKey(dg.AssetKey("turns"), "records_are_understood")
        result = instance.get_latest_asset_check_evaluation_record(key).evaluation
    assert (result.passed, result.severity) == (False, dg.AssetCheckSeverity.WARN)
    assert result.metadata["files"].value == [named]
