"""The local extractor, with the shipped weights. None of these prompts is a training example."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvest_assets.extract.local import LocalExtractor
from harvest_assets.extract.protocol import Passage, SeenTurn
from harvest_assets.extract.ranker.scoring import categorize, guess_kind
from harvest_tests.support.sessions import Session

RULE = "Always use bun in this project, never node."


def human(text, turn_id="h", kind="prompt"):
    return SeenTurn(turn_id, "human", kind, text)


def agent(text):
    return SeenTurn("a", "assistant", "message", text)


def findings(*turns, **passage):
    return list(LocalExtractor().extract(Passage("s", turns, **{"earlier_prompts": 1} | passage)))


def confidences(text):
    return [finding.confidence for finding in findings(human(text))]


def test_a_backfill_finds_the_rule_and_passes_over_the_chores(box):
    session = Session("rule").says("Add a search box.").replies("Running node build.js.")
    box.ingest(session.says(f"No. {RULE}").replies("Done.").says("commit it and push"))
    assert box.sql("select text, quote, context from candidates join evidence using (candidate_id)") == [
        {"text": RULE, "quote": RULE, "context": "Running node build.js."}
    ]


@pytest.mark.parametrize(
    "text",
    [
        RULE,
        f"No. {RULE}",
        "From now on, run the type checker before you push.",
        "Looks fine. Going forward, don't squash.",
    ],
)
def test_an_outright_rule_is_high(text):
    assert confidences(text) == ["high"]


@pytest.mark.parametrize(
    "text",
    [
        "Don't use axios, we use ky.",
        "I prefer plain loops to reduce.",
        "Timestamps must never be stored without a zone.",
        "Add the export button. Never touch the tests.",
        "Never do that again.",
        "Always ask me before you commit, at least for now.",
        f"Why is this slow?\n```\n{'row 1 of 900' * 20}\n```\n{RULE}",
    ],
)
def test_a_rule_that_leaves_doubt_waits_for_review(text):
    assert confidences(text) == ["medium"]


@pytest.mark.parametrize(
    "text",
    ["please commit and push everything", "rerun the tests", "no, the other button", "why is the chart empty?", ""],
)
def test_a_chore_is_no_finding(text):
    assert confidences(text) == []


@pytest.mark.parametrize(
    "text", ["Never mind, go on.", "always crashes on the third upload", "always show the close icon on the dialog"]
)
def test_always_and_never_decide_nothing(text):
    assert set(confidences(text)) <= {"low"}


@pytest.mark.parametrize(
    "text",
    [
        "I don't want any margin.",
        "never show the banner on the login page",
        "no, use ../billing-api, not ../billing",
        "Call the search tool to find it. Do not open files, do not edit, and never guess paths. Reply with only: ok",
        "Describe the plan in one or two sentences, do NOT ask any questions.",
        "file a ticket so we don't forget",
    ],
)
def test_a_wish_for_the_moment_stays_out_of_review(text):
    assert set(confidences(text)) <= {"low"}


@pytest.mark.parametrize("text", ["Never hardcode colors.", "From now on, do not ask me anything before committing."])
def test_a_standing_rule_about_looks_or_replies_is_still_high(text):
    assert confidences(text) == ["high"]


def test_a_script_counts_for_less_than_a_person():
    assert confidences("Never hardcode colors.") == ["high"]
    assert [found.confidence for found in findings(human("Never hardcode colors."), headless=True)] == ["medium"]


def test_a_lesson_does_not_open_with_an_afterthought():
    [found] = findings(human("Try the other port. Because that one is taken. Please put this into AGENTS.md"))
    assert found.text == "Please put this into AGENTS.md"


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("no, don't use axios, we use ky", "Don't use axios, we use ky"),
        ("btw pnpm is what we use in this repo", "pnpm is what we use in this repo"),
        ("also, setup.py must never be edited by hand", "setup.py must never be edited by hand"),
    ],
)
def test_a_cut_preamble_leaves_a_capital_except_on_a_name(typed, text):
    assert [found.text for found in findings(human(typed))] == [text]


@pytest.mark.parametrize(
    "pasted",
    [f"```\n{RULE}\n```", f"> {RULE}", f"<notes>\n{RULE}\n</notes>", f"# Plan\n{RULE}\n" + "Add the model.\n" * 30],
)
def test_a_pasted_rule_is_not_the_persons(pasted):
    assert confidences(f"Have a look:\n{pasted}") == []


def test_the_agents_words_quoted_back_are_not_the_persons():
    assert findings(agent(f"I suggest a rule. {RULE}"), human(f"{RULE}\nwhy?")) == []


def test_a_bare_interjection_is_no_finding_even_when_it_stops_the_agent():
    assert findings(human("Stop!", kind="rejection")) == []


def test_the_text_is_the_aside_and_not_the_task():
    [found] = findings(human("Add a footer. Oh and we never use inline styles here. Then fix the logo."))
    assert found.text == "We never use inline styles here."
    assert found.signals == ["standing_rule"]


def test_the_reason_stays_with_the_rule():
    [found] = findings(human("Don't use the system python. It has none of our packages."))
    assert found.text == "Don't use the system python. It has none of our packages."


def test_two_rules_in_a_turn_are_two_findings():
    found = findings(human(f"{RULE} Never push to the release branch."))
    assert {finding.text for finding in found} == {RULE, "Never push to the release branch."}


def test_a_lesson_that_points_back_keeps_what_the_agent_said():
    [found] = findings(agent("Blah. " * 100 + "The build needs CGO off."), human("please put this into AGENTS.md"))
    assert not found.standalone
    assert found.context.startswith("…") and found.context.endswith("The build needs CGO off.")


def test_stopping_the_agent_counts_for_the_prompt():
    call = SeenTurn("c", "assistant", "tool_call", "Bash", command="npm install")
    [after_reply] = findings(agent("Installed."), human("use yarn for installs"))
    [refusing] = findings(call, human("use yarn for installs", kind="rejection"))
    [queued] = findings(call, human("use yarn for installs", kind="queued"))
    assert refusing.score > after_reply.score == queued.score
    assert refusing.context == "npm install"
    [about_to_act] = findings(agent("Now let me install it:"), human("use yarn for installs"))
    assert about_to_act.score == refusing.score


def test_turns_of_the_chunk_before_are_not_found_again():
    found = findings(human(RULE, "overlap"), human(RULE, "new"), overlap=1, earlier=[human(RULE, "earlier")])
    assert [finding.quotes[0].turn_id for finding in found] == ["new"]


def test_only_the_person_is_heard():
    assert findings(agent(RULE), SeenTurn("t", "tool", "tool_result", RULE)) == []


def test_a_long_run_of_fillers_is_read_to_the_end():
    [found] = findings(human("ok, " * 120 + "we never commit secrets"))
    assert found.text == "We never commit secrets"


@pytest.mark.parametrize(
    ("text", "kind", "category"),
    [
        ("Never mock the clock in integration tests.", "rule", "testing"),
        ("Keep passwords and tokens out of the logs.", "rule", "security"),
        ("We decided on Kafka between the services.", "decision", "architecture"),
        ("Our CI is on GitLab.", "insight", "tooling"),
    ],
)
def test_kind_and_category(text, kind, category):
    assert (guess_kind(text), categorize(text)) == (kind, category)


PIECES = st.sampled_from([RULE, "never do that", "ok, ", ". ", "\n", "\r\n", "- ", "```", "Use uv.", "。", "\u2028"])


@given(st.lists(PIECES | st.text(max_size=12), max_size=12).map("".join))
def test_findings_quote_the_turn_verbatim(text):
    found = findings(human(text))
    assert len(found) <= 2
    for finding in found:
        assert finding.text and finding.text.lower() in " ".join(finding.quotes[0].text.split()).lower()
        assert finding.quotes[0].text in text
        assert 0 < finding.score <= 1
        assert finding.standalone or finding.confidence != "high"


def test_scoring_loads_no_heavy_library():
    script = (
        "import sys, harvest_assets.extract.local as local;"
        "assert list(local.LocalExtractor().extract(local.Passage('s', [local.SeenTurn('h', 'human', 'prompt', "
        "'Always use uv.')]))); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {"numpy", "sklearn", "onnxruntime", "polars"}.isdisjoint(loaded)
