import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvest_assets.search.indexing import WIDTH, commit_subject, title_from
from harvest_assets.store.phrases import plain


@pytest.mark.parametrize(
    ("opening", "title"),
    [
        ({"prompt": ["ok, can you fix the **flaky** cart test? Thanks."]}, "Fix the flaky cart test?"),
        ({"prompt": ["q", "12.6", "why is the export slow on Windows"]}, "Why is the export slow on Windows"),
        ({"prompt": ["review https://example.com/a/b/pull/53 for races"]}, "Review pull/53 for races"),
        ({"prompt": ["```\nlog\n```\nrename /home/ada/src/cart.py to basket"]}, "Rename cart.py to basket"),
        (
            {"prompt": ["14"], "answer": ["Let me read issue fourteen first.", "Dates now sort newest first."]},
            "Dates now sort newest first",
        ),
        ({"answer": ['{"ok": "no", "title": "Use a real lock for writes"}']}, "Use a real lock for writes"),
        ({"delegation": ["Audit the cookie banner."]}, "Audit the cookie banner"),
        ({"prompt": ["日本語の表示を直して。"]}, "日本語の表示を直して。"),
        ({"prompt": ["hi"]}, "hi"),
        ({}, None),
    ],
)
def test_a_title_is_the_first_thing_that_tells_the_subject(opening, title):
    assert title_from(opening) == title


def test_a_commits_subject():
    assert commit_subject("git add . && git commit -am 'Drop the cache'") == "Drop the cache"
    assert commit_subject("git commit --amend") is None


@given(st.dictionaries(st.sampled_from(["prompt", "answer", "commit"]), st.lists(st.text(max_size=300), max_size=3)))
def test_a_title_is_one_short_plain_line(opening):
    title = title_from(opening) or ""
    assert len(title) <= WIDTH and title == plain(" ".join(title.split()))
