import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvest_assets.extract.ranker.sentences import typed_sentences


@pytest.mark.parametrize(
    ("prompt", "sentences"),
    [
        ("Use a tool, e.g. ruff. See setup.py!", ["Use a tool, e.g. ruff.", "See setup.py!"]),
        ("1. first thing\r\n- second thing", ["first thing", "second thing"]),
        ("先跑测试。再提交。", ["先跑测试。", "再提交。"]),
        ("it broke\n$ make\nsrc/a.c:12:3: bad\nTypeError: no\nfix it", ["it broke", "fix it"]),
        ("before\n```py\nnever = 1\n```\nafter", ["before", "after"]),
        ("@src/app.ts is the entry point", ["@src/app.ts is the entry point"]),
        ("see\nname\tuse\tsince", ["see"]),
        ("# use tabs here", ["use tabs here"]),
    ],
)
def test_typed_sentences(prompt, sentences):
    assert [sentence.text for sentence in typed_sentences(prompt)] == sentences


@given(st.text(st.sampled_from("ab .!?\n\r\t-#1`<>。\xa0"), max_size=80))
def test_sentences_are_ordered_slices_of_the_prompt(prompt):
    end = 0
    for sentence in typed_sentences(prompt):
        assert end <= sentence.start
        assert prompt[sentence.start : sentence.end] == sentence.text == sentence.text.strip()
        end = sentence.end
