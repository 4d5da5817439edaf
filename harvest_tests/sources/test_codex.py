import json
import random
from pathlib import Path

import pytest

from harvest_assets.sources.codex import CodexSource
from harvest_assets.store.file_paths import normalize
from harvest_tests.sources.replay import assert_well_formed, damaged, replay

THREAD, FORK, SIBLING, GRANDCHILD = (f"0000000{n}-0000-7000-8000-000000000000" for n in range(4))
PATCH = "*** Begin Patch\n*** Update File: cart.py\n@@\n-old\n+new\n*** Add File: tax.py\n+x\n*** End Patch"


def read(*records, name=THREAD):
    return replay(CodexSource(), f"rollout-2026-03-02T09-00-00-{name}.jsonl", records)


def line(kind, **payload):
    return {"timestamp": "2026-03-02T09:00:00Z", "type": kind, "payload": payload}


def meta(thread=THREAD, **fields):
    return line("session_meta", id=thread, cwd="/shop", git={"branch": "main"}, **{"source": "cli", **fields})


def event(kind, **fields):
    return line("event_msg", type=kind, **fields)


def item(kind, **fields):
    return line("response_item", type=kind, **fields)


def completed(kind, **fields):
    return event("item_completed", item={"type": kind, **fields})


def message(role, *texts):
    return item("message", role=role, content=[{"type": "input_text", "text": text} for text in texts])


def call(name, call_id="c1", **arguments):
    return item("function_call", name=name, call_id=call_id, arguments=json.dumps(arguments))


def output(text, call_id="c1"):
    return item("function_call_output", call_id=call_id, output=text)


def tokens(replies):
    last = {"input_tokens": 100, "cached_input_tokens": 60, "output_tokens": 10}
    total = {name: number * replies for name, number in last.items()}
    return event("token_count", info={"total_token_usage": total, "last_token_usage": last})


def exchange(label, number, prompt="yes", turn_ids=True):
    return [
        *([event("task_started", turn_id=f"turn-{label}-{number:016}")] if turn_ids else []),
        message("user", prompt),
        event("user_message", message=prompt),
        call("exec_command", f"call-{label}-{number}", cmd="make"),
        output("Process exited with code 0\nOutput:\nok", f"call-{label}-{number}"),
        event("agent_message", message="Done."),
        message("assistant", "Done."),
        tokens(number),
    ]


def copied(records):
    return [{**record, "timestamp": "2026-03-09T10:00:00Z"} for record in records]


def test_a_message_that_appears_twice_counts_once():
    context = [message("developer", "Never use npm."), message("user", "# AGENTS.md instructions for /shop")]
    found = read(meta(), *context, *exchange("a", 1), event("user_message", message="and lint"))
    assert found.human == [("prompt", "yes"), ("queued", "and lint")]
    assert [turn.speaker for turn in found.turns[:2]] == ["harness", "harness"]
    assert [turn.text for turn in found.turns if turn.kind == "message"] == ["Done."]
    assert found.skipped == []


def test_the_bare_generation():
    header = {"id": THREAD, "timestamp": "2025-08-01T09:00:00Z", "git": {"commit_hash": "abc"}}
    items = [message("user", "<environment_context><cwd>/old</cwd></environment_context>"), message("user", "Go.")]
    found = read(header, {"record_type": "state"}, *(record["payload"] for record in items))
    assert (found.identity.cwd, found.identity.started_at.year, found.identity.in_repository) == ("/old", 2025, True)
    assert (found.human, found.skipped) == ([("prompt", "Go.")], [])


def test_the_paginated_generation():
    typed = completed("UserMessage", content=[{"type": "text", "text": "Go."}])
    found = read(meta(history_mode="paginated"), message("user", "Go."), typed, completed("Plan", text="1."))
    assert (found.human, found.skipped) == ([("prompt", "Go.")], [])


def test_user_items_are_prompts_only_in_a_file_without_events():
    items = [message("user", "<image name=1>", "</image>", "Go."), message("user", "Go.")]
    assert read(meta(), *items).human == [("prompt", "Go.")] * 2
    assert len(set(read(meta(), *items).keys)) == 4
    assert read(meta(), *items, event("user_message", message="Stop.")).human == [("prompt", "Stop.")]


@pytest.mark.parametrize(
    ("shown", "typed"),
    [
        ("\n# Files mentioned by the user:\n\n## a.png\n\n## My request for Codex:\nAdd it.\n", ["Add it."]),
        ("# Diff comments:\n\n[P1] x\n\n## My request for Codex:\n", []),
        ("Implement the plan.", []),
        ("Implement the plan. Skip step two.", ["Implement the plan. Skip step two."]),
        ("Review the current code changes (staged, unstaged, and untracked files)", []),
    ],
)
def test_wrappers_and_canned_prompts(shown, typed):
    assert [words for _, words in read(meta(), event("user_message", message=shown)).human] == typed


def test_a_typed_review_request_and_a_typed_answer_count_once():
    review = [event("entered_review_mode", target={"instructions": "Check locks."})]
    review += [event("user_message", message="Check locks.")] * 2
    answers = json.dumps({"answers": {"db": {"answers": ["SQLite", "user_note: never Postgres"]}}})
    found = read(meta(), *review, event("exited_review_mode"), call("request_user_input"), output(answers))
    assert found.human == [("prompt", "Check locks."), ("answer", "never Postgres")]


def test_compaction_interruption_and_unknown_records():
    compacted = line("compacted", message="", replacement_history=[message("user", "Go.")["payload"]])
    aborted = event("turn_aborted", reason="interrupted")
    found = read(meta(), compacted, event("context_compacted"), aborted, event("next_year"), line("next_year"))
    assert [turn.kind for turn in found.turns] == ["compaction", "interruption"]
    assert [skipped.place.line for skipped in found.skipped] == [5, 6]


@pytest.mark.parametrize(
    ("tool", "text", "outcome", "exit_code"),
    [
        ("shell", json.dumps({"output": "boom", "metadata": {"exit_code": 2}}), "failed", 2),
        ("shell", json.dumps({"output": "error: none", "metadata": {"exit_code": 0}}), "ok", 0),
        ("shell", "failed in sandbox X with execution error: denied, exit code: 1, stdout:", "failed", 1),
        ("shell", "error: invalid hunk", "failed", None),
        ("shell", "exec command rejected by user", "rejected", None),
        ("shell", "aborted", "cancelled", None),
        ("shell_command", "Exit code: 3\nWall time: 0 seconds\nOutput:\nboom", "failed", 3),
        ("exec_command", "Chunk ID: 1\nProcess exited with code 0\nOutput:\nExit code: 1", "ok", 0),
        ("exec_command", "exec_command failed for `x`: CreateProcess", "failed", None),
        ("apply_patch", "apply_patch verification failed: no such lines", "failed", None),
        ("exec", [{"type": "input_text", "text": "Script failed\nWall time 1\nOutput:\n"}], "failed", None),
    ],
)
def test_outcomes(tool, text, outcome, exit_code):
    assert [(c.outcome, c.exit_code) for c in read(meta(), call(tool), output(text)).calls] == [(outcome, exit_code)]


@pytest.mark.parametrize(
    "patch",
    [
        item("custom_tool_call", name="apply_patch", call_id="c1", input=PATCH),
        call("shell", command=["apply_patch", PATCH]),
        call("shell", command=["bash", "-lc", f"apply_patch <<'P'\n{PATCH}\nP"]),
    ],
)
def test_a_patch_names_its_files_and_not_their_bodies(patch):
    found = read(meta(), patch, output("Success."))
    assert [(c.tool, c.command, c.writes) for c in found.calls] == [("apply_patch", None, ["cart.py", "tax.py"])]
    assert found.turns[0].text == "apply_patch\ncart.py\ntax.py"


def test_a_printed_file_is_read():
    [found] = read(meta(), call("shell", command=["zsh", "-lc", "sed -n '1,9p' src/a.py"]), output("x")).calls
    assert (found.command, found.cwd, found.reads) == ("sed -n '1,9p' src/a.py", "/shop", ["src/a.py"])


def test_a_slow_command_fails_once_in_the_poll_that_saw_it_end():
    found = read(
        meta(),
        call("exec_command", cmd="make"),
        output("Chunk ID: 1\nProcess running with session ID 7\nOutput:\n"),
        call("write_stdin", "c2", session_id=7),
        event("exec_command_end", call_id="c1", command=["sh", "-c", "make"], exit_code=2),
        output("Chunk ID: 2\nProcess exited with code 2\nOutput:\nboom", "c2"),
    )
    assert [(c.command, c.outcome) for c in found.calls] == [("make", "unknown"), ("make", "failed")]


def test_only_reported_calls_of_a_script_count_as_run():
    script = 'if (false) await tools.exec_command({cmd: "make deploy"})'
    ran = {"command": ["bash", "-lc", "make"], "cwd": "file:///my%20shop", "aggregated_output": "boom"}
    found = read(
        meta(),
        item("custom_tool_call", name="exec", call_id="c1", input=script),
        completed("CommandExecution", id="exec-1", status="failed", exit_code=2, **ran),
        completed("CommandExecution", id="exec-2", status="declined", **ran),
        completed("CommandExecution", id="typed", status="completed", source="user_shell", **ran),
        completed("FileChange", id="exec-3", status="completed", changes={"/shop/a.py": {"type": "add"}}),
        completed("McpToolCall", id="exec-4", tool="search", arguments={}, result={"isError": True}),
        output("Script completed\nWall time 1\nOutput:\n"),
    )
    assert [(c.tool, c.command, c.outcome, c.writes) for c in found.calls] == [
        ("exec_command", "make", "failed", []),
        ("exec_command", "make", "rejected", []),
        ("apply_patch", None, "ok", ["/shop/a.py"]),
        ("search", None, "failed", []),
    ]
    assert (normalize(found.calls[0].cwd), found.text_of(found.calls[0].result_key)) == ("/my shop", "boom")


def test_a_report_joins_the_call_with_its_id():
    report = completed("McpToolCall", id="c1", tool="search", status="failed")
    assert [c.outcome for c in read(meta(), call("search"), report, output("no luck")).calls] == ["failed"]


def test_usage_skips_repeats_and_separates_cached_input():
    found = read(meta(), line("turn_context", model="gpt"), event("token_count", info=None), *map(tokens, [1, 1, 2]))
    assert [(u.model, u.input_tokens, u.cache_read_tokens, u.output_tokens) for u in found.usage] == [
        ("gpt", 40, 60, 10)
    ] * 2


@pytest.mark.parametrize("turn_ids", [True, False])
def test_a_family_of_forks_counts_each_turn_and_token_once(turn_ids):
    def turns(label, *numbers, first="yes"):
        prompts = [first] + ["yes"] * (len(numbers) - 1)
        return [r for n, prompt in zip(numbers, prompts, strict=True) for r in exchange(label, n, prompt, turn_ids)]

    def forked(thread, parent, history):
        # Without turn ids, nothing tells apart two branches that open with the same words.
        opening = "yes" if turn_ids else f"try {thread}"
        return [meta(thread, forked_from_id=parent), *copied(history), *turns(thread, *next(numbers), first=opening)]

    numbers = iter([(3, 4), (3, 4), (5, 6)])
    shared = [meta(), *turns("parent", 1, 2)]
    fork, sibling = forked(FORK, THREAD, shared), forked(SIBLING, THREAD, shared)
    files = [[*shared, *turns("parent", 3, 4)], fork, sibling, forked(GRANDCHILD, FORK, fork)]
    family = [read(*records) for records in files]
    assert len({t.key for found in family for t in found.turns if t.speaker == "human"}) == 10
    assert len({key for found in family for key in found.keys}) == 40
    assert len({usage.key for found in family for usage in found.usage}) == 10


def test_unrelated_threads_share_no_key():
    first, second = (read(meta(thread), *exchange("a", 1, turn_ids=False)) for thread in (THREAD, FORK))
    assert not set(first.keys) & set(second.keys)


def test_a_forked_subagent_holds_no_person_and_keeps_its_parents_keys():
    history = [meta(), *exchange("a", 1)]
    spawned = meta(FORK, source={"subagent": {"thread_spawn": {"parent_thread_id": THREAD}}})
    child = read(spawned, *copied(history), *exchange("b", 2))
    assert (child.identity.session_id, child.identity.subagent, child.identity.parent_session_id) == (
        FORK,
        True,
        THREAD,
    )
    assert child.human == []
    assert child.keys[:4] == read(*history).keys


def test_inherited_ordinals_are_left_to_the_parent():
    inherited = exchange("a", 1, "copied")
    header = meta(FORK, source={"subagent": "review"}, subagent_history_start_ordinal=1 + len(inherited))
    records = [header, *inherited, *exchange("b", 2, "own")]
    found = read(*({**record, "ordinal": n} for n, record in enumerate(records)))
    assert [turn.text for turn in found.turns if turn.kind == "delegation"] == ["own"]
    assert len(found.usage) == 1


def test_a_reverted_thread_goes_on_from_its_base_in_another_part():
    base = {"thread_id": THREAD, "end_ordinal_exclusive": 9}
    found = read(meta(history_base=base), *exchange("b", 5), name=f"{THREAD}_{FORK}")
    assert (found.identity.session_id, found.identity.part) == (THREAD, FORK)
    assert [usage.output_tokens for usage in found.usage] == [10]


@pytest.mark.parametrize("turn_ids", [True, False])
def test_keys_outlast_growth(turn_ids):
    records = [meta(), *exchange("a", 1, turn_ids=turn_ids), *exchange("a", 2, turn_ids=turn_ids)]
    whole = read(*records).keys
    assert all(set(read(*records[:cut]).keys) <= set(whole) for cut in range(1, len(records)))


def test_keys_outlast_the_loss_of_earlier_turns():
    assert read(meta(), *exchange("a", 2)).keys == read(meta(), *exchange("a", 1), *exchange("a", 2)).keys[4:]


@pytest.mark.parametrize(("source", "headless"), [("exec", True), ("vscode", False)])
def test_headless(source, headless):
    assert read(meta(source=source)).fact("headless") is headless


def test_damaged_records_cost_only_themselves():
    chance = random.Random(1)
    report = completed("FileChange", id="exec-1", status="completed", changes=[{"path": "a.py"}])
    for _ in range(150):
        broken = [damaged(record, chance) for record in [meta(), *exchange("a", 1), report]]
        found = read(meta(), *broken, *exchange("a", 2, "Last."))
        assert_well_formed(found)
        assert found.human[-1] == ("prompt", "Last.")


def test_discovery_finds_archived_and_compressed_rollouts_and_prefers_the_plain_one(tmp_path):
    wanted = ["sessions/2026/rollout-a.jsonl", "sessions/2026/rollout-b.jsonl.zst", "archived_sessions/rollout-c.jsonl"]
    for name in [*wanted, "sessions/2026/rollout-a.jsonl.zst", "history.jsonl"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    roots = CodexSource().roots(Path("/nowhere"), {"CODEX_HOME": str(tmp_path)})
    assert [path for root in roots for path in CodexSource().discover(root)] == [tmp_path / name for name in wanted]
