"""From the person's questions to briefs. The examples are model-written."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvest_assets.research.decisions import named_entities, other_entities
from harvest_assets.research.explanations import LASTING, read_explanation
from harvest_assets.research.suggestions import question_in
from harvest_tests.support.research import one_pass
from harvest_tests.support.sessions import Session

QUESTION = "how does the lease table pick a leader?"
OPENING = "The lease table is a single row that names the leader and holds the time at which its lease ends."
REPLY = f"""Good question! {OPENING}

Each worker runs these steps every five seconds:

1. Read the row with `SELECT FOR UPDATE`.
2. Write its own name if the lease has ended.

A worker that loses the race gets `None` back, and sleeps until the lease ends. The clock of the database decides,
so that drift between the workers does not matter. Let me open the scheduler as well. To see the leader, run:

```sh
orchard leases --watch
```

Options:

- Move to etcd for all of the scheduling.
"""
STATEMENTS = [
    OPENING,
    "Each worker runs these steps every five seconds: (1) Read the row with `SELECT FOR UPDATE`. "
    "(2) Write its own name if the lease has ended.",
    "A worker that loses the race gets `None` back, and sleeps until the lease ends.",
    "The clock of the database decides, so that drift between the workers does not matter.",
    "To see the leader, run: `orchard leases --watch`",
]


@pytest.mark.parametrize(
    ("prompt", "question"),
    [
        (f"Nice. ok, but {QUESTION} Then commit.", QUESTION),
        ("Q: what happens if the token expires", "what happens if the token expires"),
        ("can you explain the retry budget", "can you explain the retry budget"),
        ("what's next for the app?", None),
        ("why is this happening?", None),
        ("why did you delete the cache?", None),
        ("how should we name the flag?", None),
        ("I know what the cache does.", None),
        ("```\nwhat is a monad?\n```", None),
    ],
)
def test_only_a_question_on_how_things_are_counts(prompt, question):
    assert question_in(prompt) == question


def test_an_explanation_keeps_its_lists_and_commands_and_ends_at_the_proposal():
    explanation = read_explanation(QUESTION, REPLY, 10)
    assert explanation.statements == STATEMENTS and explanation.weight >= LASTING
    assert read_explanation(QUESTION, REPLY, 2)[::2] == (STATEMENTS[:2], 3)


def test_a_report_of_work_and_an_answer_to_something_else_do_not_last():
    report = "The lease table was fixed in this PR, and we added a leader test that should now pass. " * 6
    assert read_explanation(QUESTION, report, 10).weight < LASTING
    assert read_explanation("why is the logo blurry?", REPLY, 10).weight < LASTING


@given(st.text(max_size=40), st.lists(st.sampled_from([*REPLY.split("\n"), "|a|b|\n|-|-|", "> x", "#", "-", "   "])))
def test_any_reply_gives_single_lines_and_a_weight_in_range(question, lines):
    statements, weight, _ = read_explanation(question, "\n".join(lines), 5)
    assert 0 <= weight <= 1 and len(statements) <= 5 and all(text and "\n" not in text for text in statements)


def test_deeply_nested_markup_is_read_like_any_other():
    assert read_explanation(QUESTION, f"{'*a ' * 2000}b{' a*' * 2000}.\n\n{REPLY}", 10).statements == STATEMENTS


def test_a_literal_or_a_plain_word_is_no_entity():
    assert named_entities(["It gives `None`, `nil` or `main` to `lease-keeper`."], "lease") == ["lease-keeper"]
    assert other_entities(["None", "N/A", "Raft"], "lease") == ["Raft"]


def test_a_question_becomes_one_brief_which_no_other_term_repeats_or_brings_back(box):
    asked = Session("asked").says(f"ok, {QUESTION}").replies("Let me look.").runs("cat lease.py").replies(REPLY)
    chatter = Session("chatter").says("what is the JWKS endpoint doing?")
    box.ingest(asked, chatter.replies("The JWKS endpoint works for the web app after each deploy."))

    assert [(row["term"], row["answered"]) for row in box.json("research", "suggest", "--queue")] == [(QUESTION, True)]
    (brief,) = one_pass(box)["briefs"]
    assert (brief["status"], [said["text"] for said in brief["statements"]]) == ("ingested", STATEMENTS)
    assert box.sql("select term, private from research_targets") == [{"term": QUESTION, "private": True}]

    box.harvest("research", "discard", brief["brief_id"])
    for term in ("lease table", "own name"):
        box.harvest("research", "add", term)
        assert one_pass(box)["briefs"] == []

    box.harvest("research", "add", "JWKS endpoint")
    (brief,) = one_pass(box)["briefs"]
    assert brief["status"] == "quarantined" and brief["score"] >= 6

    box.harvest("forget", "--session", asked.id, "--yes")
    assert box.files_holding("pick a leader") == []
