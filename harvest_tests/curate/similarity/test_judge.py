from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harvest_assets.curate.similarity import NEIGHBOUR_FLOOR, Verdict, deberta, embed, judge_pairs
from harvest_assets.curate.similarity.judge import MAX_CHARACTERS

RULE = "Always use pnpm in this repo, never npm."
GENERAL, SPECIFIC = "Compress images before upload.", "Compress images to WebP at 80% quality before upload."


def judge(*pairs):
    return judge_pairs(pairs, [float(first @ second) for first, second in map(embed, pairs)])


def relation(a, b):
    return judge((a, b))[0].relation


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (RULE, "I told you before: in this repo we always use pnpm, not npm.", "same"),
        (RULE, "Remember to always use pnpm here instead of npm.", "same"),
        (RULE, "Always use pnpm in this repository, never npm.", "same"),
        ("Use pnpm instead of npm.", "Always use pnpm, never npm.", "same"),
        ("Use rg instead of grep.", "Always use ripgrep rather than grep.", "same"),
        ("Close file handles when you are done.", "always close files once you've finished with them", "same"),
        (RULE, "Always use npm in this repo, never pnpm.", "conflicts"),
        (RULE, "Always use yarn in this repo.", "conflicts"),
        ("The API listens on port 3000.", "The API listens on port 3001.", "conflicts"),
        ("Add a trailing comma to lists.", "Don't add a trailing comma to lists.", "conflicts"),
        pytest.param(
            RULE,
            "The npm package is published from CI.",
            "distinct",
            marks=pytest.mark.xfail(strict=True, reason="A mention of a rejected tool reads as a use of it."),
        ),
        ("Buttons need an accessible label.", "Buttons use the brand colour.", "distinct"),
        ("can you check the release notes for typos?", "why did the release take so long?", "distinct"),
    ],
)
def test_relations(a, b, expected):
    assert relation(a, b) == expected


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("no docker in this vm", "docker runs on your host"),
        ("the import didn't finish", "finish the import"),
        ("why is the banner hidden?", "show the banner"),
        ("the spinner isn't showing", "the spinner is showing twice"),
    ],
)
def test_remarks_that_can_both_be_true_are_no_conflict(a, b):
    assert relation(a, b) != "conflicts"


def test_look_alikes_are_settled_without_the_inference_model(monkeypatch):
    monkeypatch.setattr(deberta, "logits", lambda *_: pytest.fail("the model was loaded"))
    lessons = [
        f"Always run the {check} check before changing module {n}." for n, check in enumerate(["lint", "type"] * 2)
    ]
    assert "same" not in {verdict.relation for verdict in judge(*combinations(lessons, 2))}


def test_a_refinement_names_its_specific_side_in_either_order():
    forward, backward = judge((GENERAL, SPECIFIC), (SPECIFIC, GENERAL))
    assert (forward.relation, forward.specific) == ("refines", 1)
    assert backward == Verdict("refines", forward.probability, 0)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("Pin React to 18.2.0.", "Pin React to 18.2.1."),
        ("Connect with psycopg2.", "Connect with psycopg."),
        ("Never commit files in the sys folder.", "Never commit files in the system folder."),
        ("Build the docs with mkdocs.", "Build the docs with mdbook."),
        ("Delete branches with `git branch -d`.", "Delete branches with `git branch -D`."),
        ("Write the core in C++.", "Write the core in C#."),
        ("Require a count > 0.", "Require a count >= 0."),
        ("Tests must not be skipped.", "Tests need not be skipped."),
        ("Experiments must use a fixed seed.", "Never set a random seed in experiments."),
        ("Lint before you test.", "Test before you lint."),
        ("Verwende immer Tabs zum Einrücken.", "Verwende niemals Tabs zum Einrücken."),
        ("Verwende pnpm.", "Verwende nicht pnpm."),
        ("Usa siempre pnpm en este proyecto.", "Nunca uses pnpm en este proyecto."),
        ("总是使用 pnpm", "不要使用 pnpm"),
        ("Всегда используй pnpm", "Не используй pnpm"),
    ],
)
def test_a_small_change_of_meaning_is_never_the_same(a, b):
    assert relation(a, b) != "same"


@settings(max_examples=8)
@given(st.lists(st.integers(0, 10_000), min_size=2, max_size=2, unique=True))
def test_a_changed_number_is_never_the_same(numbers):
    assert relation(*(f"Keep the pool at about {number} connections." for number in numbers)) != "same"


def test_a_verdict_does_not_depend_on_the_other_pairs():
    pair = (RULE, "use pnpm, not npm")
    assert judge((GENERAL, SPECIFIC), pair)[1] == judge(pair)[0]


def test_cheap_evidence_spares_the_inference_model(monkeypatch):
    monkeypatch.setattr(deberta, "logits", lambda *_: pytest.fail("the model was loaded"))
    long = "Keep the build green. " * MAX_CHARACTERS
    verdicts = judge_pairs(
        [
            (RULE, "Please  always use pnpm in this repo, never npm"),
            ("总是使用 pnpm。", "总是使用 pnpm"),
            (RULE, GENERAL),
            (f"{long} Always.", f"{long} Never."),
            ("who owns the staging cluster these days?", "can you bump the logo size on the staging banner?"),
        ],
        [0.99, 0.99, NEIGHBOUR_FLOOR - 0.01, 1.0, NEIGHBOUR_FLOOR],
    )
    assert [verdict.relation for verdict in verdicts] == ["same", "same", "distinct", "distinct", "distinct"]


@settings(max_examples=15)
@given(st.text(max_size=30), st.text(max_size=30))
def test_any_text_gets_one_verdict_in_both_orders(a, b):
    forward, backward = judge_pairs([(a, b), (b, a)], [0.9, 0.9])
    assert (forward.relation, forward.probability) == (backward.relation, backward.probability)
    assert 0 <= forward.probability <= 1
