"""The rulebook, pins, and lessons at the moment of an action. The events are shaped as the real agents send them."""

import json
import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from filelock import FileLock

from harvest_assets.deliver.hooks import mining, run_hook
from harvest_assets.store.ledger import open_ledger
from harvest_tests.support.promoted import repository, seed
from harvest_tests.support.sessions import Session

PNPM = "Install packages with pnpm, never npm."
MIGRATIONS = "Database migrations must be reversible."
SCHEMA = "Never edit files under src/gen/ by hand."
TAGS = "Ask the release manager first, and wait for an answer, whenever you mean to run `git tag`."
FIX = "Use `python3`, not `python`."
MISSING = "/bin/bash: line 1: python: command not found"
FAILURES = {
    "claude": {"error": f"Exit code 127\n{MISSING}"},
    "codex": {"tool_response": f"{MISSING}\n"},
    "copilot": {"tool_result": {"text_result_for_llm": f"{MISSING}\n<shellId: 0 completed with exit code 127>"}},
    "gemini": {"tool_response": {"llmContent": f"<untrusted_context>\nOutput: {MISSING}\nExit Code: 127\n"}},
}


@pytest.fixture
def project(box, monkeypatch):
    monkeypatch.setenv("HARVEST_DEBUG", "1")
    folder = repository(box)
    seed(box.home, folder, PNPM, MIGRATIONS, SCHEMA, TAGS)
    return folder


@pytest.fixture
def said(box, project):
    def said(name, *caller, session="s1", **fields):
        event = json.dumps({"session_id": session, "cwd": str(project), **fields})
        answer = json.loads(box.harvest("hook", name, *caller, input=event).stdout or "{}")
        return answer.get("hookSpecificOutput", answer).get("additionalContext", "")

    return said


def lessons(text):
    return re.findall("^- (.*)", text, re.MULTILINE)


def test_past_the_budget_pins_come_first_then_evidence_and_the_rest_is_counted(box, project, said):
    [weak, *_] = seed(box.home, project, *(f"Service {n} logs in logfmt." for n in range(600)), sessions=0)
    seed(box.home, project, "Tag every release.", sessions=5)
    assert box.json("pin", weak)["pinned"] is True
    given = lessons(text := said("session-start"))
    assert given[:2] == ["Service 0 logs in logfmt.", "Tag every release."]
    assert 5000 < len(text) < 6400 and f"Not shown: {605 - len(given)} more" in text and "harvest recall" in text
    assert said("session-start", source="resume") == ""
    box.harvest("export", "rules", "--project", project, "--max-tokens", 60)
    assert lessons((project / ".claude/rules/harvest.md").read_text())[0] == "Service 0 logs in logfmt."
    box.harvest("export", "remove", project / ".claude/rules")
    box.harvest("pin", weak, "--off")
    assert lessons(said("session-start", session="s2"))[0] == "Tag every release."


def test_only_a_promoted_lesson_is_pinned_and_one_that_cannot_fit_is_reported(box):
    project = repository(box)
    [pending] = seed(box.home, project, "Maybe.", status="pending")
    assert "Promote it first" in box.harvest("pin", pending, exit_code=1).stderr
    box.harvest("config", "set", "delivery.session_tokens", 2)
    assert "do not fit" in box.harvest("pin", *seed(box.home, project, "Sign every commit.")).stderr


def test_a_ledger_from_before_pins_still_answers(box, said):
    with closing(sqlite3.connect(box.home.ledger)) as ledger:
        ledger.executescript("DROP TABLE pins; PRAGMA user_version = 9")
    assert len(lessons(said("session-start"))) == 4


@pytest.mark.parametrize("source", ["compact", "clear"])
def test_an_emptied_context_gets_the_rulebook_again_but_once_from_two_sets_of_hooks(said, source):
    rulebook = said("session-start", source="startup")
    assert len(lessons(rulebook)) == 4 and said("session-start", "plugin", source="startup") == ""
    for callers in (["claude"], ["claude"], ["claude", "plugin"], ["plugin", "claude"], ["plugin"]):
        assert "".join(said("session-start", caller, source=source) for caller in callers) == rulebook


def test_hooks_that_run_at_once_give_each_lesson_once(box, project):
    event = {"session_id": "s", "cwd": str(project)}
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: run_hook(box.home, "session-start", event), range(4)))
    assert str(answers).count(PNPM) == 1


def test_without_a_hook_after_compaction_the_next_one_gives_the_rulebook(box, said):
    rulebook = said("session-start", "copilot")
    assert said("compact", "copilot") == ""
    assert [said("action", "copilot", tool_input={"command": "ls"}) for _ in range(2)] == [rulebook, ""]

    gemini = {"session": "s2", "transcript_path": str(box.put("chat.jsonl", "{}"))}
    assert said("session-start", "gemini", **gemini) == rulebook
    for summary in ("first", "second"):
        box.put("chat.jsonl", f"<state_snapshot>{summary}</state_snapshot>")
        assert [said("prompt", "gemini", prompt="go on", **gemini) for _ in range(2)] == [rulebook, ""]


def test_each_subagent_gets_the_rulebook_once(box, said):
    rulebook = said("session-start")
    assert [said("subagent-start", agent_id=key) for key in "aab"] == [rulebook, "", rulebook]
    assert said("subagent-start", "copilot", session=None, sessionId="s1", agent_id="c") == rulebook
    assert said("prompt", "copilot", session="c", agent_id="c", parent_agent_id="s1", prompt="pnpm") == ""
    with open_ledger(box.home) as ledger:
        assert [key for (key,) in ledger.execute("SELECT DISTINCT session_id FROM deliveries")] == ["s1"]


@pytest.mark.parametrize(
    ("tool_input", "expected"),
    [
        ({"command": "cd web && npm ci"}, [PNPM]),
        ({"command": "git tag v1"}, [TAGS]),
        ({"command": "git status"}, []),
        ({"file_path": "src/gen/types.ts"}, [SCHEMA]),
        ({"filePath": "db/migrations/7.sql"}, [MIGRATIONS]),
        ({"command": "*** Begin Patch\n*** Update File: src/gen/a.ts\n+npm install\n*** End Patch"}, [SCHEMA]),
        ({"file_path": "src/app.ts"}, []),
        (None, []),
    ],
)
def test_an_action_brings_the_lesson_that_was_held_back(box, said, tool_input, expected):
    said("session-start", session="had all")
    assert said("action", session="had all", tool_input=tool_input) == ""
    box.harvest("config", "set", "delivery.session_tokens", 0)
    assert "Not shown: 4 more" in said("session-start")
    assert [lessons(said("action", tool_input=tool_input)) for _ in range(2)] == [expected, []]


@pytest.mark.parametrize("agent", FAILURES)
def test_a_known_failure_brings_its_fix_once_though_the_rulebook_held_it(box, project, said, agent):
    seed(box.home, project, FIX, kind="fix")
    assert FIX in said("session-start", agent)
    run = {"tool_input": {"command": "python manage.py"}}
    assert said("failure", agent, **run, tool_response="Done.") == ""
    assert [lessons(said("failure", agent, **run, **FAILURES[agent])) for _ in range(2)] == [[FIX], []]


@pytest.mark.parametrize(
    ("agent", "file"), [("codex", "AGENTS.md"), ("gemini", "GEMINI.md"), ("opencode", "CLAUDE.md")]
)
def test_an_agent_is_spared_only_what_its_own_files_say(project, said, agent, file):
    (project / file).write_text(PNPM)
    assert PNPM not in said("session-start", agent)
    assert PNPM in said("session-start", "codex" if agent == "gemini" else "gemini", session="s2")


def test_a_damaged_record_of_what_was_given_costs_no_lesson(box, said):
    (box.home.root / "contexts.sqlite").write_bytes(b"not a database" * 100)
    assert PNPM in said("session-start")
    said("session-start")
    assert said("session-start") == ""


def test_the_end_of_a_session_starts_a_run_only_if_the_user_asked(box, said, monkeypatch):
    started = []
    monkeypatch.setattr(mining.subprocess, "Popen", lambda command, **_: started.append(command[-2:]))
    box.harvest("connect", "claude", "--yes")
    said("session-end")
    assert not started and "SessionEnd" not in (settings := box.user_home / ".claude/settings.json").read_text()
    box.harvest("connect", "claude", "--mine", "--yes")
    said("session-end")
    said("session-end", cwd="/srv/untracked")
    assert started == [["hook", "mine"]] and "hook session-end" in settings.read_text()
    box.harvest("connect", "claude", "--no-mine", "--yes")
    said("session-end")
    assert len(started) == 1 and "hook session-end" not in settings.read_text()


def test_only_one_run_waits_and_its_failure_is_kept(box):
    log = box.home.root / "session-end.log"
    with FileLock(box.home.lock_path("next-run")):
        mining.mine(box.home, lambda: 1 / 0)
    assert not log.exists()
    mining.mine(box.home, lambda: 1 / 0)
    assert "division by zero" in log.read_text()
    box.harvest("hook", "mine")
    assert not log.exists()


def test_a_lesson_in_any_words_is_found_by_the_error_that_it_was_learned_from(box, project, said):
    box.ingest(
        *(Session(f"try {n}", str(project)).says("Run it.").runs(f"python {n}.py", MISSING, 127) for n in range(3))
    )
    [lesson] = box.column("select distinct learning_id from candidates where kind = 'fix'")
    box.harvest("edit", lesson, reworded := "This machine has only version three of the interpreter.")
    failure = {"tool_input": {"command": "python -V"}, **FAILURES["claude"]}
    assert said("failure", **failure) == ""
    box.harvest("promote", lesson)
    assert said("failure", **failure | {"error": "Exit code 1\nfatal: not a git repository"}) == ""
    assert lessons(said("failure", **failure)) == [reworded]


@pytest.mark.parametrize(("agent", "hook"), [("claude", "action"), ("codex", "action"), ("gemini", "pause")])
def test_when_asked_to_an_action_is_refused_once_for_a_lesson_that_names_it(box, project, agent, hook):
    def refusal(session, **tool_input):
        event = {"session_id": session, "cwd": str(project), "tool_input": tool_input}
        answer = run_hook(box.home, hook, event, agent) or {}
        return lessons(answer.get("reason") or answer.get("hookSpecificOutput", {}).get("permissionDecisionReason", ""))

    assert refusal("unasked", command="git tag v1") == []
    box.harvest("config", "set", "delivery.pause_for_lessons", "true")
    assert [refusal("s", command="git tag v1") for _ in range(2)] == [[TAGS], []]
    assert [refusal("s", file_path="src/gen/a.ts") for _ in range(2)] == [[SCHEMA], []]
    assert refusal("s", file_path="db/migrations/7.sql") == []


def test_gemini_is_paused_by_a_hook_of_its_own_and_never_after_the_action(box, said):
    for wanted in (False, True):
        box.harvest("config", "set", "delivery.pause_for_lessons", str(wanted).lower())
        box.harvest("connect", "gemini", "--yes")
        assert ("hook pause" in (box.user_home / ".gemini/settings.json").read_text()) == wanted
    assert lessons(said("action", "gemini", tool_input={"command": "git tag v1"})) == [TAGS]


def test_lessons_of_the_rulebook_do_not_crowd_a_held_back_one_out_of_a_prompt(box, project, said):
    strong = [f"Invoice totals are {how}." for how in ("rounded", "signed", "logged")]
    seed(box.home, project, *strong, sessions=5)
    seed(box.home, project, weak := "Invoice totals are audited.", sessions=0)
    box.harvest("config", "set", "delivery.session_tokens", 26)
    assert sorted(lessons(said("session-start"))) == sorted(strong)
    assert [lessons(said("prompt", prompt="invoice totals")) for _ in range(2)] == [[weak], []]


@pytest.mark.parametrize(
    ("text", "spared"),
    [("See @docs.md", {"claude"}), ("Filler.\n" * 5000 + f"\n{PNPM}", {"claude", "opencode"})],
    ids=["imported", "past 32 KiB"],
)
def test_an_agent_gets_a_lesson_from_the_part_of_its_files_that_it_never_reads(project, said, text, spared):
    (project / "docs.md").write_text(PNPM)
    (project / "AGENTS.md").write_text(text)
    agents = ("claude", "codex", "opencode")
    assert {agent for agent in agents if PNPM not in said("session-start", agent, session=agent)} == spared


@pytest.mark.parametrize("config", ["[delivery", "[delivery]\nsession_tokens = 'many'"])
def test_a_slip_in_the_settings_costs_no_lesson(box, said, config):
    box.home.config.write_text(config)
    assert len(lessons(said("session-start"))) == 4
    assert lessons(said("action", session="s2", tool_input={"command": "git tag v1"})) == [TAGS]
