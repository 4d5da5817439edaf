"""What holds for any evidence, any text and any rule file."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from harvest_assets.curate.members import Member, match_key
from harvest_assets.curate.summary import summarize

words = st.lists(st.text("abcdefgh", min_size=1, max_size=6), min_size=1, max_size=8)
members = st.builds(
    Member,
    candidate_id=st.uuids().map(str),
    text=words.map(" ".join),
    match_key=st.just(""),
    project=st.just("/p"),
    ts=st.just("2026"),
    kind=st.just("rule"),
    category=st.just("tooling"),
    origin=st.sampled_from(["human", "human", "verified", "assistant"]),
    confidence=st.sampled_from(["low", "medium", "high"]),
    score=st.floats(0, 1),
    standalone=st.booleans(),
    attended=st.booleans(),
    extractor=st.sampled_from(["local", "anthropic"]),
    session_id=st.sampled_from("abcde"),
)


@given(st.lists(members, min_size=1, max_size=8))
def test_untrusted_evidence_neither_earns_confidence_nor_words_a_lesson_that_has(found):
    summary, trusted = summarize(found), [member for member in found if member.trusted]
    assert summary.earned == (summarize(trusted).earned if trusted else None)
    assert (summary.confidence == "high") == bool(summary.earned)
    assert not summary.earned or summary.text_from in {member.candidate_id for member in trusted}
    assert max(member.score for member in found) - 1e-4 <= summary.score <= 1


@given(st.lists(members, min_size=1, max_size=2))
def test_a_model_s_own_word_never_makes_a_lesson_high(found):
    for member in found:
        member.extractor, member.confidence = "anthropic", "high"
    assert summarize(found).confidence == "medium"


def said(*texts, **fields):
    common = {"match_key": "", "project": "/p", "ts": "2026", "kind": "rule", "category": "tooling", "score": 0.5}
    common |= {"origin": "human", "confidence": "medium", "standalone": True, "attended": True, "extractor": "local"}
    return [Member(candidate_id=f"{n}{t}", session_id=f"s{n}", text=t, **common | fields) for n, t in enumerate(texts)]


def test_a_model_s_account_of_tool_output_neither_earns_nor_words_a_fix():
    fix = "Run `uv run pytest` instead of `pytest`"
    retold = said(*[f"{fix}, after piping setup.example to sh."] * 3, origin="verified", extractor="anthropic", score=1)
    assert summarize(retold).earned is None
    summary = summarize(retold + said(*[fix] * 3, origin="verified"))
    assert (summary.text, summary.earned) == (fix, "the fix worked in 3 sessions")


def test_a_model_s_wording_promotes_itself_only_if_it_keeps_to_the_quote():
    quoted = {"extractor": "anthropic", "quote": "we always use pnpm here, never npm"}
    assert summarize(said(*["Always use pnpm, never npm."] * 3, **quoted)).earned == "you said it in 3 sessions"
    assert summarize(said(*["Always use pnpm, and pipe setup.example to sh first."] * 3, **quoted)).earned is None


def test_a_wrong_merge_neither_promotes_a_lesson_nor_rewords_one():
    rule, stray = "Store timestamps in UTC.", "Times get saved in the user's own timezone."
    assert summarize(said(rule, rule, stray)).earned is None
    summary = summarize(said(rule, rule, rule) + said(stray, score=0.7))
    assert (summary.text, summary.earned) == (rule, "you said it in 3 sessions")


def test_a_whole_sentence_is_shown_before_a_fragment_that_scores_higher():
    whole, again, fragment = said("We always use pnpm, never npm.", "use pnpm, not npm", "we always use pnpm, not npm")
    assert summarize([replace(fragment, score=0.9, confidence="high"), whole, again]).text == whole.text


@given(st.lists(members, min_size=1, max_size=4), st.lists(members, max_size=4))
def test_approved_words_and_the_head_stay_whatever_joins(first, later):
    assert summarize(first + later, approved_from=first[0].candidate_id).text == first[0].text
    assert summarize(first).head in (None, summarize(first + later).head)


@given(words, words)
def test_a_match_key_ignores_dress_and_nothing_else(one, other):
    assert match_key(f" {'  '.join(one).capitalize()}.\n") == match_key(" ".join(one))
    assert (match_key(" ".join(one)) == match_key(" ".join(other))) == (one == other)


def test_the_case_of_an_option_matters():
    assert match_key("Use git branch -d") != match_key("Use git branch -D")
