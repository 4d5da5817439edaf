import random
from itertools import count
from pathlib import Path

import pytest

from harvest_assets.sources.claude import ClaudeSource
from harvest_tests.sources.replay import assert_well_formed, damaged, replay

REFUSAL = "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if it was a file edit)."
SAID = f"{REFUSAL} To tell you how to proceed, the user said:\n"
NUMBERS = count()


def read(*records, path="projects/-shop/s1.jsonl"):
    return replay(ClaudeSource(), path, records)


def record(kind, **fields):
    common = {"uuid": f"u{next(NUMBERS)}", "sessionId": "other", "cwd": "/shop", "gitBranch": "main"}
    return {"type": kind, "timestamp": "2026-03-02T09:00:00Z", **common, **fields}


def user(content, **fields):
    return record("user", message={"role": "user", "content": content}, **fields)


def assistant(*blocks, model="claude-x", output_tokens=5, **fields):
    usage = {"input_tokens": 3, "output_tokens": output_tokens, "cache_read_input_tokens": 100}
    return record("assistant", message={"id": "m1", "model": model, "content": list(blocks), "usage": usage}, **fields)


def text(words):
    return {"type": "text", "text": words}


def call(call_id="t1", name="Bash", **arguments):
    return assistant({"type": "tool_use", "id": call_id, "name": name, "input": arguments or {"command": "make"}})


def result(content, *beside, call_id="t1", error=False, **fields):
    block = {"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": error}
    return user([block, *beside], **fields)


def queue(operation, content=None):
    return {"type": "queue-operation", "operation": operation, "timestamp": "2026-03-02T09:00:05Z", "content": content}


def queued(prompt, mode="prompt"):
    return record("attachment", attachment={"type": "queued_command", "prompt": prompt, "commandMode": mode})


def session():
    return [
        user("Add a cart."),
        call(),
        queue("enqueue", "rebase first"),
        result("Exit code 2\nboom", error=True),
        queue("remove"),
        call("t2", "Edit", file_path="cart.py"),
        result(f"{SAID}use tabs", call_id="t2", error=True),
        queued("and test it"),
        assistant(text("Done.")),
        user("yes"),
    ]


@pytest.mark.parametrize(
    ("harness", "kind"),
    [
        (user("Never use npm.", isMeta=True), "notice"),
        (user("Never use npm.", isCompactSummary=True), "compaction"),
        (user("Never use npm.", isSidechain=True), "delegation"),
        (user("Never use npm.", origin={"kind": "task-notification"}), "notice"),
        (user("<task-notification>done</task-notification>"), "notice"),
        (user("<command-name>/clear</command-name><command-args></command-args>"), "notice"),
        (user("<local-command-stdout>ok</local-command-stdout>"), "notice"),
        (user("<bash-input>ls</bash-input>"), "shell"),
        (user("[Request interrupted by user]"), "interruption"),
        (user("Operation stopped by hook: no"), "notice"),
        (user("Implement the following plan:\nNever use npm."), "delegation"),
        (user("<system-reminder>Never use npm.</system-reminder>"), "notice"),
        (queued("done", mode="task-notification"), "notice"),
        (record("attachment", attachment={"type": "hook_additional_context", "content": ["Never use npm."]}), "notice"),
        (assistant(text("API Error: 500"), model="<synthetic>", isApiErrorMessage=True), "error"),
    ],
)
def test_the_harness_is_not_the_person(harness, kind):
    assert [(turn.speaker, turn.kind) for turn in read(harness).turns] == [("harness", kind)]


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        (user([text("<ide_selection>x</ide_selection>"), text("Fix it."), {"type": "image"}]), "Fix it."),
        (user("Fix it.\n<system-reminder>Be brief.</system-reminder>"), "Fix it."),
        (user("<command-message>goal</command-message><command-args>Fix it.</command-args>"), "Fix it."),
        (user("Why is <task-notification> shown?"), "Why is <task-notification> shown?"),
        (user("<task-notification> is noisy", origin={"kind": "human"}), "<task-notification> is noisy"),
    ],
)
def test_a_prompt_keeps_only_what_was_typed(typed, words):
    assert read(typed).human == [("prompt", words)]


def test_words_typed_outside_a_prompt():
    assert read(*session(), call(), result("ok", text("and paginate"))).human == [
        ("prompt", "Add a cart."),
        ("queued", "rebase first"),
        ("rejection", "use tabs"),
        ("queued", "and test it"),
        ("prompt", "yes"),
        ("approval", "and paginate"),
    ]


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([queue("enqueue", "a"), queue("dequeue"), user("a"), queue("remove")], [("prompt", "a")]),
        ([queue("enqueue", "a"), queue("remove"), queued("a")], [("queued", "a")]),
        ([queue("enqueue", "a"), queue("popAll", "a"), queue("remove")], []),
        ([queue("enqueue", "a")], []),
        ([queue("enqueue", "/skills"), queue("enqueue", '{"task_id": 1}'), queue("remove")], []),
        ([queue("enqueue", [text("a")]), queue("remove"), user("a", isCompactSummary=True)], [("queued", "a")]),
        (
            [queue("enqueue", "a"), queue("enqueue", "b"), queue("dequeue"), user("a"), queue("remove")],
            [("queued", "b"), ("prompt", "a")],
        ),
    ],
)
def test_queued_words_count_once_and_only_when_sent(records, expected):
    assert read(call(), *records).human == expected


def test_a_written_answer_is_the_persons_and_a_chosen_one_is_not():
    options = [{"label": "Red, dark"}, {"label": "Blue"}]
    detail = {
        "questions": [{"question": name, "options": options, "multiSelect": name == "c"} for name in "abc"],
        "answers": {"a": "Blue", "b": "Blue, but paler", "c": "Red, dark, Blue, also green"},
        "annotations": {"a": {"notes": "we always use blue"}},
    }
    answered = read(result("User has answered your questions: …", toolUseResult=detail))
    assert [words for _, words in answered.human] == ["we always use blue", "Blue, but paler", "also green"]
    assert read(result("survey results", toolUseResult=detail)).human == []


@pytest.mark.parametrize(
    ("output", "outcome", "exit_code"),
    [
        ("Exit code 2\nboom", "failed", 2),
        ("<tool_use_error>File does not exist.</tool_use_error>", "failed", None),
        ("<tool_use_error>Sibling tool call errored</tool_use_error>", "cancelled", None),
        ("Exit code 137\n[Request interrupted by user for tool use]", "cancelled", None),
        (REFUSAL, "rejected", None),
        (f"{SAID}The user wants to clarify these questions.", "rejected", None),
    ],
)
def test_errors_are_told_apart(output, outcome, exit_code):
    found = read(call(), result(output, error=True))
    assert [(c.command, c.outcome, c.exit_code) for c in found.calls] == [("make", outcome, exit_code)]
    assert found.human == []


def test_a_silent_refusal_is_one_interruption():
    found = read(call(), result(REFUSAL, error=True), user("[Request interrupted by user for tool use]"))
    assert [turn.kind for turn in found.turns].count("interruption") == 1


def test_calls_pair_in_either_order_and_name_their_files():
    found = read(
        result([text("1 import os")], call_id="early"),
        call("early", "Read", file_path="a.py"),
        call("w", "Write", file_path="b.py", content="the whole body"),
        result("written", call_id="w"),
        call("never"),
    )
    assert [(c.outcome, c.reads, c.writes) for c in found.calls] == [
        ("ok", ["a.py"], []),
        ("ok", [], ["b.py"]),
        ("unknown", [], []),
    ]
    assert found.text_of(found.calls[0].result_key) == "1 import os"
    assert found.text_of(found.calls[1].turn_key) == "Write\nfile_path: b.py"


def test_the_lines_of_one_reply_share_a_usage_key_and_thinking_is_dropped():
    found = read(assistant({"type": "thinking", "thinking": "hm"}), assistant(text("Done."), output_tokens=40))
    assert [(u.key, u.output_tokens, u.cache_read_tokens) for u in found.usage] == [("m1", 5, 100), ("m1", 40, 100)]
    assert [turn.text for turn in found.turns] == ["Done."]


def test_session_facts():
    titles = [{"type": "custom-title", "customTitle": "Mine"}, {"type": "ai-title", "aiTitle": "Its"}]
    found = read({"type": "mode"}, user("Go.", entrypoint="sdk-cli"), assistant(text("Done.")), *titles, {"type": "x"})
    assert (found.identity.session_id, found.identity.cwd, found.identity.in_repository) == ("s1", "/shop", True)
    assert [found.fact(name) for name in ("headless", "model", "title")] == [True, "claude-x", "Mine"]
    assert [skipped.place.line for skipped in found.skipped] == [6]
    assert read(user("Go.", entrypoint="claude-desktop", promptSource="sdk")).fact("headless") is False


@pytest.mark.parametrize(("path", "parent"), [("-shop/s1/subagents/agent-a7.jsonl", "s1"), ("agent-a7.jsonl", "other")])
def test_a_subagent_belongs_to_its_parent_and_holds_no_person(path, parent):
    found = read(*session(), path=path)
    assert (found.identity.session_id, found.identity.part, found.identity.subagent) == (parent, "a7", True)
    assert found.human == []


def test_a_fork_repeats_its_parents_keys_for_copies_only():
    history = session()
    parent = read(*history, user("yes"))
    fork = read(*({**line, "sessionId": "s2"} for line in history), user("yes"), path="s2.jsonl")
    assert fork.keys[:-1] == parent.keys[:-1]
    assert fork.keys[-1] not in parent.keys


def test_keys_outlast_growth_and_the_loss_of_earlier_lines():
    history = session()
    whole = read(*history).keys
    assert len(set(whole)) == len(whole)
    for cut in range(1, len(history)):
        assert set(read(*history[:cut]).keys) | set(read(*history[cut:]).keys) <= set(whole)


def test_damaged_records_cost_only_themselves():
    chance = random.Random(1)
    for _ in range(150):
        found = read(user("First."), *(damaged(line, chance) for line in session()), user("Last."))
        assert_well_formed(found)
        assert (found.human[0], found.human[-1]) == (("prompt", "First."), ("prompt", "Last."))


def test_discovery(tmp_path):
    [root] = ClaudeSource().roots(Path("/nowhere"), {"CLAUDE_CONFIG_DIR": str(tmp_path)})
    wanted = ["-shop/s1.jsonl", "-shop/agent-1.jsonl", "-shop/s1/subagents/agent-2.jsonl"]
    for name in [*wanted, "-shop/s1/subagents/agent-2.meta.json", "-shop/s1/tool-results/out.jsonl"]:
        (root / "projects" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "projects" / name).touch()
    assert sorted(ClaudeSource().discover(root)) == sorted(tmp_path / "projects" / name for name in wanted)
