from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harvest_assets.sources.values import describe_call, parse_time, text_of, without_tag

MOMENT = datetime(2026, 3, 2, 9, 30, tzinfo=UTC)
EPOCH = int(MOMENT.timestamp())
SPELLINGS = [
    "2026-03-02T09:30:00.000Z", "2026-03-02T15:00:00+05:30", "2026-03-02 09:30:00", "2026-03-02T09:30:00.000000000Z",
    "Mon, 02 Mar 2026 09:30:00 GMT", EPOCH, float(EPOCH), EPOCH * 1000, EPOCH * 10**6, str(EPOCH), str(EPOCH * 1000),
    "02.03.2026 09:30", "2. 3. 26 09:30", "2026/03/02 09:30", "2026.03.02 09:30", "2026-03-02 04:30 EST",
    "02.03.2026 10:30 CET", "Monday, Mar 2, 2026, 3:00 PM (UTC+5:30)", "2026-03-02 02:30 GMT-7",
    "Mon Mar 02 2026 04:30:00 GMT-0500 (Eastern Standard Time)",
]  # fmt: skip
NO_TIMES = [
    None, True, "", "soon", "12", "March", 0, -5, 10**400, float("nan"), {}, "9" * 99, "0001-01-01T00:00:00Z",
    "9999-12-31T23:59:59Z", "02/03/2026 09:30", "02-03-2026", "2026-03-02 09:30 IST", "2026-03-02 09:30 XYZ",
]  # fmt: skip


@pytest.mark.parametrize("value", SPELLINGS)
def test_every_spelling_gives_the_same_utc_time(value):
    assert parse_time(value).isoformat() == "2026-03-02T09:30:00+00:00"


@pytest.mark.parametrize("value", NO_TIMES)
def test_what_is_no_time_gives_none(value):
    assert parse_time(value) is None


@settings(derandomize=True, max_examples=50)
@given(st.integers(10**9, 4 * 10**9), st.integers(-720, 840))
def test_the_offset_never_moves_a_time(epoch, minutes):
    local = datetime.fromtimestamp(epoch, timezone(timedelta(minutes=minutes)))
    assert parse_time(local.isoformat()) == parse_time(epoch * 1000) == local


def test_a_slashed_date_is_read_when_only_one_number_can_be_the_month():
    assert parse_time("13/03/2026") == parse_time("3/13/2026") == datetime(2026, 3, 13, tzinfo=UTC)


def test_content_keeps_text_and_drops_images():
    assert text_of([{"type": "text", "text": "a"}, {"type": "image", "source": {"data": "AAAA"}}, "b", 7]) == "a\nb"


def test_a_tag_that_is_only_mentioned_stays():
    assert without_tag("<x>1</x>keep <x>2</x>the <x> tag", "x") == "keep the <x> tag"


def test_a_long_argument_is_cut_between_words():
    assert describe_call("Fetch", {"note": "use " + "k" * 400, "content": "body"}) == "Fetch\nnote: use …"
