"""Which sentences are taken from a text, and how well each explains a term. The examples are model-written."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvest_assets.research.explanations import PLAIN_MENTION, Subject, prose_sentences
from harvest_assets.research.scoring import status_for


def test_only_prose_is_taken_and_wrapped_lines_are_joined():
    page = "---\ntitle: Gates.\n---\n# A heading\n\n- A **gate** is\n  a [check](x.md). It uses `a*b*c`.\n\n"
    page += "| a | b |\n| - | - |\n| c | d |\n\n```\nSome code.\n```\n"
    assert list(prose_sentences(page)) == [("A gate is a check.", 5), ("It uses `a*b*c`.", 5)]


def test_a_definition_beats_a_description_which_beats_a_mention():
    weights = map(
        Subject("retry policy").explained_by,
        [
            "A retry policy is the set of rules that say when a job runs again.",
            "Retry policies live beside the job that they belong to.",
            "The scheduler reads the retry policy from the manifest.",
            "So we just changed the retry policy in the flaky tests.",
        ],
    )
    definition, description, mention, chatter = weights
    assert definition > description > mention > chatter


@pytest.mark.parametrize(
    "sentence",
    [
        "Let me look at how the retry policy is stored in the manifest.",
        "Is a retry policy the right place for the timeout to be set?",
        'policy := RetryPolicy{"retry policy": three, "wait": five}',
        "The retry policy is read at line 417 of the scheduler.",
        "Step 2: the retry policy is copied to each job of the manifest.",
        "Got it, each retry policy is stored beside its job in the manifest.",
    ],
)
def test_chatter_and_code_explain_nothing(sentence):
    assert Subject("retry policy").explained_by(sentence) == 0


@pytest.mark.parametrize(
    "sentence",
    [
        "The retry policy is registered with the scheduler and loads properly.",
        "Three agents each wrote a retry policy for the nightly job.",
        "The scheduler reads retry policy 2 from the manifest.",
        "The design is good, and a retry policy fits the scheduler.",
        "Open risks: the scheduler reads the retry policy from the manifest.",
        "The scheduler calls `retry_policy.load()` from the manifest reader.",
    ],
)
def test_talk_about_one_task_counts_for_less_than_a_plain_mention(sentence):
    assert Subject("retry policy").explained_by(sentence) < PLAIN_MENTION


def test_a_list_item_loses_its_label_only_when_the_rest_stays_true():
    trimmed = Subject("retry policy").trimmed
    assert trimmed("Lists retry policies - These are rules for jobs") == "Retry policies are rules for jobs"
    for item in ("No retry policy - This is the default", "Wrong: A retry policy is optional"):
        assert trimmed(item) == item


@pytest.mark.parametrize(
    ("term", "sentence", "found"),
    [
        ("retry policies", "See the RetryPolicy.", True),
        ("cache", "Both caches are warm.", True),
        ("gate", "Delegate it to the gateway.", False),
        ("C++", "It is written in C++ now.", True),
        ("影子分支", "每个影子分支都保存检查点。", True),
        ("Why does the nightly build time out?", "The nightly build times out on a cold cache.", True),
        ("Why does the nightly build time out?", "The build is green.", False),
    ],
)
def test_a_term_is_found_as_people_write_it(term, sentence, found):
    subject = Subject(term)
    assert subject.is_in(sentence) == found
    assert not found or any(needle in sentence.lower() for needle in subject.needles)


@given(st.text(min_size=1, max_size=12).filter(lambda term: any(map(str.isalnum, term))), st.text(max_size=80))
def test_any_term_and_text_give_single_lines_with_a_weight_in_range(term, text):
    subject = Subject(term)
    for sentence, _ in prose_sentences(f"The {term} is a thing that is long enough to count. {text}"):
        assert "\n" not in sentence
        assert 0 <= subject.explained_by(sentence) <= 1


def test_the_score_decides_at_three_and_six():
    assert list(map(status_for, (2.9, 3, 5.9, 6))) == ["discarded", "quarantined", "quarantined", "ingested"]
