"""Before and after delivery, the backtest, and the guard."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvest_assets.curate.impact import Rate, change, verdict
from harvest_assets.curate.lesson_commands import commands_in, runs_wrong
from harvest_assets.extract.fixes import Commands
from harvest_assets.store.clock import stamp
from harvest_assets.store.ledger import open_ledger
from harvest_tests.support.promoted import seed
from harvest_tests.support.sessions import PROJECT, Session, days_ago

RULE = "Always use pnpm in this repo, never npm."
rates = st.integers(0, 60).flatmap(lambda sessions: st.builds(Rate.of, st.integers(0, sessions), st.just(sessions)))


def test_the_intervals_are_those_of_newcombes_worked_example():
    assert change(Rate.of(48, 80), Rate.of(56, 70)) == pytest.approx((0.0524, 0.3339), abs=1e-4)


def test_a_rare_repeat_is_not_called_ignored():
    assert [verdict(Rate.of(0, 5), Rate.of(2, sessions)) for sessions in (10, 200)] == ["ignored", "too early to tell"]


@given(rates, rates)
def test_a_verdict_needs_counts_that_carry_it(before, after):
    assert 0 <= after.low <= after.share + 1e-9 <= after.high + 2e-9
    if verdict(before, after) == "working":
        assert before.repeats > 0 and after.sessions > 0 and after.share < before.share
    if verdict(before, after) == "ignored":
        assert after.repeats >= 2


@pytest.mark.parametrize(
    ("text", "commands"),
    [
        (RULE, ("npm", "pnpm")),
        ("Don't run `golangci-lint` directly, use `mise run lint`.", ("golangci-lint", "mise run lint")),
        ("Run `uv run pytest` instead of `pytest`, which fails with ModuleNotFoundError.", ("pytest", "uv run pytest")),
        ("Use tabs, never spaces.", None),
    ],
)
def test_the_commands_that_a_lesson_names(text, commands):
    assert commands_in(text) == commands


@pytest.mark.parametrize(
    ("wrong", "right", "stopped", "allowed"),
    [
        ("npm", "pnpm", ["npm i", "cd web && CI=1 npm test"], ["pnpm add x", "echo 'npm i'", "grep npm README.md"]),
        ("pytest", "uv run pytest", ["pytest -q tests"], ["uv run pytest -q", "cat pytest.ini"]),
        ("pytest", "PYTHONPATH=. pytest", ["pytest"], ["PYTHONPATH=. pytest -x"]),
        (
            "npm install",
            "npm install --legacy-peer-deps",
            ["npm install x"],
            ["npm install --legacy-peer-deps", "npm t"],
        ),
        ("lint --old", "lint", ["lint --old ."], ["lint ."]),
    ],
)
def test_only_the_wrong_command_matches(wrong, right, stopped, allowed):
    assert [line for line in stopped + allowed if runs_wrong(line, Commands(wrong, right))] == stopped


def hook(box, name, **event):
    printed = box.harvest("hook", name, input=json.dumps({"session_id": "s", "cwd": PROJECT} | event)).stdout
    return json.loads(printed)["hookSpecificOutput"] if printed else None


def test_only_sessions_that_were_given_the_lesson_count_as_after(box):
    box.ingest(
        *(Session(f"before {n}", start=days_ago(9 - n)).says(RULE if n % 2 else "Add a footer.") for n in range(5))
    )
    assert "Not delivered yet: 1 promoted lesson" in box.harvest("impact").stdout

    soon = datetime.now(UTC) + timedelta(minutes=1)
    given_it = [Session(f"after {n}", start=soon).says(text) for n, text in enumerate((RULE, RULE, "Add a header."))]
    for session in given_it:
        assert "pnpm" in hook(box, "session-start", session_id=session.id)["additionalContext"]
    too_late = Session("given it for saying it", start=datetime.now(UTC)).says(RULE)
    assert hook(box, "prompt", session_id=too_late.id, prompt=RULE)
    others = [too_late, Session("not given it", start=soon).says(RULE), Session("other", "/srv/blog", soon).says("Hi.")]
    box.ingest(*given_it, *others)

    [impact] = box.json("impact")
    assert [(impact[side]["repeats"], impact[side]["sessions"]) for side in ("before", "after")] == [(1, 3), (2, 3)]
    assert impact["verdict"] == "ignored" and f"harvest guard {impact['learning_id']}" in box.harvest("impact").stdout


def test_a_guard_stops_the_wrong_command_in_its_project_while_the_lesson_is_promoted(box):
    box.harvest("track", PROJECT)
    box.harvest("add", RULE, "--project", PROJECT)
    [lesson] = box.column("select learning_id from learnings")
    wrong = {"tool_input": {"command": "npm install left-pad"}}
    assert hook(box, "guard", **wrong) is None
    assert "--yes" in box.harvest("guard", lesson, exit_code=1).stderr

    box.harvest("guard", lesson, "--yes")
    settings = box.user_home / ".claude/settings.json"
    assert json.loads(settings.read_text())["hooks"]["PreToolUse"][0]["matcher"] == "Bash"
    answer = hook(box, "guard", **wrong)
    assert answer["permissionDecision"] == "deny" and "`pnpm`" in answer["permissionDecisionReason"]
    assert hook(box, "guard", tool_input={"command": "pnpm add left-pad"}) is None
    assert hook(box, "guard", cwd="/srv/blog", **wrong) is None

    [exception] = seed(box.home, PROJECT, "This one stays on npm.")
    with open_ledger(box.home) as ledger:
        ledger.execute("UPDATE learnings SET project = NULL WHERE learning_id = ?", (lesson,))
        ledger.execute("INSERT INTO relations VALUES (?, 'supersedes', ?)", (exception, lesson))
    assert hook(box, "guard", **wrong) is None and hook(box, "guard", cwd="/srv/blog", **wrong)

    box.harvest("reject", lesson, "--reason", "we moved back")
    assert hook(box, "guard", cwd="/srv/blog", **wrong) is None
    box.harvest("undo", lesson)
    assert len(box.json("guard")) == 1
    box.harvest("disconnect", "claude", "--yes")
    assert not settings.exists() and box.json("guard") == []


def test_a_stopped_command_is_a_mistake_prevented_and_no_failure(box):
    box.harvest("track", PROJECT)
    box.harvest("add", "--file", box.put("rules.txt", "Keep one lockfile.\nUse uv, never pip."), "--project", PROJECT)
    [lesson] = box.column("select learning_id from learnings where text like 'Keep%'")
    box.harvest("guard", lesson, "--wrong", "npm", "--right", "pnpm", "--yes")
    reason = hook(box, "guard", tool_input={"command": "npm i"})["permissionDecisionReason"]
    stopped = [
        Session(folder, folder).says("Add it.").calls("Bash", {"command": "npm i"}, reason, failed=True)
        for folder in (PROJECT, "/srv/blog")
    ]
    box.ingest(*stopped, Session("failed").says("Add it.").runs("npm i", "npm ERR!", 1))
    prevented = {impact["text"]: impact["prevented"] for impact in box.json("impact")}
    assert prevented == {"Keep one lockfile.": 1, "Use uv, never pip.": 0}
    assert "The guard prevented it 1 time" in " ".join(box.harvest("impact").stdout.split())


def test_review_shows_the_backtest_and_the_digest_an_unused_lesson(box):
    used, unused = "Write release notes in French.", "Ask Legal before adding a font."
    for text in (used, unused):
        box.harvest("add", text, "--project", PROJECT)
    with open_ledger(box.home) as ledger:
        ledger.execute("UPDATE learnings SET promoted_at = ?", (stamp(days_ago(33)),))
        for ago in (32, 2):
            ledger.execute(
                "INSERT INTO deliveries (learning_id, channel, delivered_at) "
                "SELECT learning_id, 'mcp', ? FROM learnings WHERE text = ?",
                (stamp(days_ago(ago)), used),
            )
    tasks = [Session(f"task {n}").says("Add a package.").runs("npm install" if n < 6 else "ls") for n in range(10)]
    box.ingest(*tasks, Session("said").says("Add a footer.").replies("Done.").says("we use pnpm here, not npm"))

    assert "would have applied in 6 earlier sessions" in box.harvest("review", input="q").stdout
    attention = box.harvest("digest").stdout.partition("## Lessons that need attention")[2].partition("##")[0]
    assert "Legal" in attention and "French" not in attention
