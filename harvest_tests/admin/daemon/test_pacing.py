from datetime import UTC, datetime, timedelta
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from harvest_assets.admin.daemon.pacing import Memory, Run, Wait, decide
from harvest_assets.ingest.survey import ChangedFile
from harvest_assets.pipeline.pending import Pending
from harvest_assets.pipeline.unattended import Activity
from harvest_assets.sources.protocol import Identity
from harvest_assets.store.lifecycle import Waiting
from harvest_assets.store.settings.sections import DaemonSettings

START = datetime(2026, 3, 10, 12, tzinfo=UTC)
SETTINGS = DaemonSettings()


def at(seconds):
    return START + timedelta(seconds=seconds)


def file(day, written_at, wanted=True):
    mtime_ns = int(at(written_at).timestamp() * 1e9)
    return ChangedFile(f"/{day}.jsonl", "claude", 1, mtime_ns, Identity(day), START, None, day, None, day, wanted)


def pending(*files, stale=(), waiting=()):
    return Pending(list(files), sorted({*stale, *(f.day for f in files if f.wanted)}), list(stale), list(waiting))


def verdict(work):
    return decide(work, Activity(), Memory(), SETTINGS, START)[0]


def request_times(work_at, seconds, fails=False, tick=5):
    """When runs are asked for, if each ends at once and leaves the work pending."""
    memory, activity, times = Memory(), Activity(), []
    for second in range(0, seconds, tick):
        decided, memory = decide(work_at(second), activity, memory, SETTINGS, at(second))
        if isinstance(decided, Run):
            times.append(second)
            activity = Activity(at(second), activity.failed_in_a_row + 1 if fails else 0)
    return times


def test_only_the_days_of_files_still_for_two_seconds_are_requested():
    assert isinstance(verdict(pending(file("2026-03-10", -1.9))), Wait)
    assert verdict(pending(file("2026-03-10", -1.9), file("2025-06-01", -2))) == Run(["2025-06-01"])


def test_a_file_dated_far_ahead_counts_as_still():
    assert verdict(pending(file("2026-03-10", 3600))) == Run(["2026-03-10"])


def test_work_without_a_day_is_requested_only_when_due():
    assert verdict(pending(file("2025-06-01", -99, wanted=False))) == Run([])
    assert verdict(pending(waiting=[Waiting("a retry")])) == Run([])
    assert verdict(pending(stale=["2026-01-01"])) == Run(["2026-01-01"])
    assert isinstance(verdict(pending(waiting=[Waiting("the budget is spent", due=False)])), Wait)


@given(tick=st.integers(1, 30), age=st.floats(0, 1.9))
def test_a_file_that_never_rests_is_read_again_and_again(tick, age):
    times = request_times(lambda second: pending(file("2026-03-10", second - age)), 600, tick=tick)
    gaps = [later - earlier for earlier, later in pairwise([0, *times, 600])]
    assert SETTINGS.patience_seconds <= gaps[0] and max(gaps) <= SETTINGS.patience_seconds + 2 * tick


def test_failures_back_off_to_an_hour_even_while_files_change():
    times = request_times(lambda second: pending(file("2026-03-10", second - 3)), 12_000, fails=True)
    assert [b - a for a, b in pairwise(times)] == [30, 60, 120, 240, 480, 960, 1920, 3600, 3600]


def test_work_that_a_successful_run_leaves_undone_backs_off_too():
    assert request_times(lambda second: pending(waiting=[Waiting("stuck")]), 300) == [0, 30, 90, 210]


def test_new_work_waits_only_for_the_rest():
    assert request_times(lambda second: pending(file("2026-03-10", second - 3)), 50) == [0, 15, 30, 45]


def test_a_clock_set_back_does_not_hold_work_up():
    future = Activity(at(86_400), failed_in_a_row=3)
    assert decide(pending(stale=["2026-01-01"]), future, Memory(), SETTINGS, START)[0] == Run(["2026-01-01"])
