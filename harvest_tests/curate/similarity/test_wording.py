import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvest_assets.curate.similarity.contrast import cannot_be_same
from harvest_assets.curate.similarity.wording import read_wording, stem


@pytest.mark.parametrize(
    ("lesson", "text"),
    [
        ("I’ve told you before: use tabs", "use tabs"),
        ("No, from now on please use tabs", "use tabs"),
        ("Don't forget to use tabs", "use tabs"),
        ("No tabs", "No tabs"),
        ("Again", "Again"),
        ("Pleased users come back", "Pleased users come back"),
    ],
)
def test_opening_asides_are_dropped_and_nothing_else(lesson, text):
    assert read_wording(lesson).text == text


@pytest.mark.parametrize(
    "lesson", ["Use pnpm, not npm.", "pnpm instead of npm", "Prefer pnpm over npm", "Don’t use npm; use pnpm"]
)
def test_a_negation_covers_its_own_clause(lesson):
    assert read_wording(lesson).rejected == {"npm"}


@pytest.mark.parametrize(
    ("lesson", "rejected"),
    [
        ("Globals are banned.", {"global"}),
        ("Keep logic out of views.", {"view"}),
        ("Stop using tabs.", {"tab"}),
        ("Stop the server.", set()),
        ("Don't retry when it times out.", {"retry"}),
    ],
)
def test_other_ways_to_reject(lesson, rejected):
    assert read_wording(lesson).rejected == rejected


def test_numbers_match_however_they_are_written():
    assert read_wording("three tries, 1,000 rows, v2.10").numbers == ("3", "1000", "2.10")


@pytest.mark.parametrize(
    "forms", ["commit commits committed", "retry retries retried", "rebase rebasing", "class classes"]
)
def test_forms_of_a_word_share_a_stem(forms):
    assert len({stem(form) for form in forms.split()}) == 1


def test_another_spelling_of_a_tool_is_no_change():
    assert not cannot_be_same(read_wording("Store it in Postgres."), read_wording("Store it in PostgreSQL."))


@given(st.text())
def test_nothing_differs_from_itself(lesson):
    wording = read_wording(lesson)
    assert wording.is_copy_of(wording)
    assert not cannot_be_same(wording, wording)
