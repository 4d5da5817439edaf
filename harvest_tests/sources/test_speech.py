"""Who spoke, for every agent: wrappers, buttons, timers, commands, answers and pastes."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvest_assets.extract.ranker.sentences import typed_sentences
from harvest_assets.sources.events import Place, Record
from harvest_assets.sources.protocol import Identity
from harvest_assets.sources.registry import installed_sources
from harvest_assets.sources.speech import speech_in
from harvest_assets.store.own_output import PAUSED, PLACEHOLDER, guard_reason, marked, without_own_output
from harvest_tests.sources import test_claude as claude
from harvest_tests.sources.replay import replay
from harvest_tests.sources.samples import SAMPLES, at, copilot_event, cursor_says, gemini_message

RULE = "Always use pnpm, never npm."
COMMENT = "## User Comment 1\nFile: a.ts\nComment:\n"
WRAPPED = [
    "<ide_opened_file>The user opened a.ts.</ide_opened_file>\n{}",
    "<ide_selection>x</ide_selection><ide_diagnostics>y</ide_diagnostics> {}",
    "{}\n<ide_selection>Never use tabs.</ide_selection>",
    "<system_instruction>\nLeave the branch alone.\n</system_instruction>\n\n{}",
    "<recalled-memory source='x'>Never use tabs.</recalled-memory>\n{}\n\n<system-instruction>z</system-instruction>",
    "# Context from my IDE setup:\n\n## Active file: a.ts\n\n## My request for Codex:\n{}",
    "# Files mentioned by the user:\n\n## a.png: /tmp/a.png\n\n## My request:\n{}",
    "# A heading of next year:\n\n- x\n\n## My request:\n{}",
    '<in-app-browser-context source="ambient">\nurl\n</in-app-browser-context>\n\n## My request:\n{}',
    f"# Diff comments:\n\n{COMMENT}[P1] The reviewer's finding\n\n{COMMENT}{{}}\n\n## My request:\n",
    '# Response annotations:\n<response-annotations>[{{"text": "q", "annotation": "{}"}}]</response-annotations>',
    "<command-message>goal</command-message><command-name>/goal</command-name><command-args>{}</command-args>",
]
NOT_TYPED = [
    "## Code review guidelines:\nBe strict.\n\n## My request for Codex:\nPlease review my uncommitted changes",
    "Cart\n\nImplement the plan as specified, it is attached for your reference. Do NOT edit the plan file itself.",
    "Implement the following to-dos from the plan (the plan is attached for your reference). Do NOT edit the plan.",
    "Briefly inform the user about the task result and perform any follow-up actions (if needed).",
    "I hit my usage limit while you were working, but it has reset now.",
    f'<scheduled-task name="nightly">\n{RULE}\n</scheduled-task>',
    f"Automation: Triage\nAutomation ID: triage\n\n{RULE}",
    f"<heartbeat>\n<instructions>{RULE}</instructions>\n</heartbeat>",
    f"<ci-monitor-event>{RULE}</ci-monitor-event>",
    f"<task-notification><id>1</id></task-notification>\n{RULE}",
    f'<agent-message from="a">{RULE}</agent-message>',
    f"<system_instruction>{RULE}</system_instruction>",
]
TYPED = [
    "<task>Fix the cart.</task>",
    "<my-button>Pay</my-button> does not render",
    "Why is <ide_selection>x</ide_selection> shown?",
    "<system_instruction> is in every title",
    "/login needs a test",
    "Keep this heading:\n## My request:\nas it is",
    "Implement the plan, but skip step two.",
]


def codex(*records, **header):
    meta = {"id": "c1", "cwd": "/shop", "timestamp": at(), **header}
    rows = [{"type": "session_meta", "payload": meta}, *records]
    return replay(installed_sources()["codex"], "rollout-1.jsonl", rows)


def codex_says(text):
    return {"type": "event_msg", "payload": {"type": "user_message", "message": text}}


def sample(name, *records, keep=1):
    return replay(installed_sources()[name], SAMPLES[name].path, [*SAMPLES[name].records[:keep], *records])


AGENTS = {
    "claude": lambda text: claude.read(claude.user(text)),
    "codex": lambda text: codex(codex_says(text)),
    "cursor": lambda text: sample("cursor", cursor_says("user", f"<user_query>{text}</user_query>"), keep=0),
    "gemini": lambda text: sample("gemini", gemini_message("m", "user", text)),
    "copilot": lambda text: sample("copilot", copilot_event(1, "user.message", content=text)),
}


def actions(read):
    return [(turn.speaker, turn.action) for turn in read.turns if turn.action]


@pytest.mark.parametrize("agent", AGENTS)
def test_only_the_typed_words_are_the_persons(agent):
    read = AGENTS[agent]
    assert [read(form.format(RULE)).human for form in WRAPPED] == [[("prompt", RULE)]] * len(WRAPPED)
    assert [read(text).human for text in TYPED] == [[("prompt", text)] for text in TYPED]
    for text in NOT_TYPED:
        assert [(turn.speaker, turn.action) for turn in read(text).turns] == [("harness", None)], text


@given(st.lists(st.sampled_from([*WRAPPED, *NOT_TYPED, "\n", "<", "</ide_x>", "<ide_x>"]) | st.text(), max_size=5))
def test_any_message_has_a_speaker_and_the_persons_is_never_blank(pieces):
    speech = speech_in("".join(pieces), "prompt")
    assert speech.speaker == "harness" or speech.text == speech.text.strip() != ""


@given(st.text("abc \n.,", min_size=1).map(str.strip).filter(bool), st.sampled_from(WRAPPED[:9]))
def test_a_wrapper_changes_no_word(words, form):
    assert speech_in(form.format(words), "prompt").text == words


@pytest.mark.parametrize(("name", "arguments"), [("/model", "sonnet"), ("/compact", RULE), ("/release", "patch")])
def test_a_commands_settings_are_an_action_and_keep_their_key(name, arguments):
    tagged = claude.user(f"<command-name>{name}</command-name><command-args>{arguments}</command-args>", uuid="u")
    [turn] = claude.read(tagged).turns
    assert (turn.key, turn.speaker, turn.action, turn.text) == ("u:0.1", "harness", "command", f"{name} {arguments}")
    assert actions(codex(codex_says(f"{name} {arguments}"))) == [("harness", "command")]


def test_the_persons_own_shell_command_is_an_action_and_its_output_is_not():
    read = claude.read(claude.user("<bash-input>ls</bash-input>"), claude.user("<bash-stdout>a</bash-stdout>"))
    assert [(turn.text, turn.action) for turn in read.turns] == [
        ("ls", "shell"),
        ("<bash-stdout>a</bash-stdout>", None),
    ]
    ran = {"type": "message", "role": "user", "content": "<user_shell_command>ls</user_shell_command>"}
    for read in (
        codex({"type": "response_item", "payload": ran}),
        AGENTS["gemini"]("I ran the following shell command:\nls"),
        sample(
            "copilot",
            copilot_event(
                1, "tool.user_requested", toolCallId="c", toolName="local_shell", arguments={"command": "ls"}
            ),
            copilot_event(2, "tool.execution_complete", toolCallId="c", success=True, result={"content": "a"}),
        ),
    ):
        assert (actions(read), read.calls) == ([("harness", "shell")], [])


def gemini_call(tool, arguments, output, status="success"):
    result = [{"functionResponse": {"response": {"output": output}}}]
    call = {"name": tool, "args": arguments, "status": status, "result": result}
    return sample("gemini", gemini_message("m", "gemini", "", toolCalls=[call]))


def answered(agent, answer):
    questions = [{"question": "Which?", "options": [{"label": "Red"}]}]
    if agent == "claude":
        detail = {"questions": questions, "answers": {"Which?": answer}}
        return claude.read(claude.result("The user answered: …", toolUseResult=detail))
    if agent == "gemini":
        return gemini_call("ask_user", {"questions": questions}, json.dumps({"answers": {"0": answer}}))
    if agent == "copilot":
        form = {"content": {"c": answer}, "requestedSchema": {"properties": {"c": {"enum": ["Red"]}}}}
        return sample(
            "copilot",
            copilot_event(1, "user.message", content=""),
            copilot_event(2, "tool.execution_start", toolCallId="q", toolName="ask_user"),
            copilot_event(3, "human_response.recorded", toolCallId="q", actor="human_response", response=form),
            copilot_event(
                4, "tool.execution_complete", toolCallId="q", result={"content": f"User responded: {answer}"}
            ),
        )
    asked = {"type": "function_call", "call_id": "q", "arguments": json.dumps({"questions": questions})}
    if agent == "codex":
        output = json.dumps({"answers": {"a": {"answers": [answer if answer == "Red" else f"user_note: {answer}"]}}})
        items = [
            asked | {"name": "request_user_input"},
            {"type": "function_call_output", "call_id": "q", "output": output},
        ]
        return codex(*({"type": "response_item", "payload": item} for item in items))
    tag = "send_user_message_question_reply"
    reply = codex_says(f"<{tag}>{json.dumps([{'answer': answer}])}</{tag}>")
    return codex({"type": "response_item", "payload": asked | {"name": "request_user_input_async"}}, reply)


@pytest.mark.parametrize("agent", ["claude", "gemini", "copilot", "codex", "codex, later"])
def test_a_picked_option_is_an_action_and_a_written_answer_is_words(agent):
    picked, written = answered(agent, "Red"), answered(agent, RULE)
    assert (picked.human, [action for _, action in actions(picked)]) == ([], ["choice"])
    assert (written.human, actions(written)) == ([("answer", RULE)], [])


def test_words_typed_while_refusing():
    plan = gemini_call("exit_plan_mode", {}, f"Plan rejected. User feedback: {RULE}\n\nThe plan is stored at: /p.md")
    denial = {"kind": "denied-interactively-by-user", "feedback": RULE}
    command = sample(
        "copilot",
        copilot_event(1, "user.message", content=""),
        copilot_event(2, "tool.execution_start", toolCallId="c", toolName="bash", arguments={"command": "npm i"}),
        copilot_event(3, "permission.completed", toolCallId="c", result=denial),
        copilot_event(4, "tool.execution_complete", toolCallId="c", success=False, error={"message": "Rejected."}),
    )
    for read in (plan, command):
        assert (read.human, [call.outcome for call in read.calls]) == ([("rejection", RULE)], ["rejected"])
    assert gemini_call("web_fetch", {}, f"Plan rejected. User feedback: {RULE}").human == []


def test_copilots_subagents_and_autopilot_are_not_the_person():
    read = sample(
        "copilot",
        copilot_event(1, "user.message", content=RULE) | {"agentId": "a"},
        copilot_event(2, "user.message", content=RULE, source="skill-pdf"),
        copilot_event(3, "user.message", content=RULE, isAutopilotContinuation=True),
        copilot_event(4, "system.message", role="system", content="Hello. You are running in non-interactive mode."),
        copilot_event(5, "session.usage_record", usage={"inputTokens": 100, "cacheReadTokens": 70, "outputTokens": 5}),
    )
    assert (read.human, read.fact("headless")) == ([], True)
    assert [(usage.input_tokens, usage.cache_read_tokens) for usage in read.usage] == [(30, 70)]


def test_a_scheduled_session_is_headless_until_the_person_speaks():
    assert codex(codex_says(RULE), thread_source="automation").fact("headless") is True
    joined = codex(codex_says(RULE), codex_says("Skip the docs."), thread_source="automation")
    assert (joined.human, joined.fact("headless")) == ([("prompt", "Skip the docs.")], False)
    assert claude.read(claude.user(RULE, turnOrigin="scheduled")).fact("headless") is True


def test_gemini_keeps_the_prompt_behind_a_hooks_context():
    context = "<hook_context>" + marked("- Be brief.").replace("<", "&lt;").replace(">", "&gt;") + "</hook_context>"
    scripted = AGENTS["gemini"]([{"text": f"{context}\n\n{RULE}"}, {"text": context}])
    assert (scripted.human, scripted.fact("headless")) == ([("prompt", RULE)], True)
    typed = sample("gemini", gemini_message("a", "user", context), gemini_message("b", "user", [RULE, context]))
    assert (typed.human, typed.facts) == ([("prompt", RULE)], [])
    assert without_own_output(context) == f"<hook_context>{PLACEHOLDER}</hook_context>"


def test_cursors_times_are_read_and_change_no_key():
    query = f"<user_query>{RULE}</user_query>"
    stamped = cursor_says("user", f"<timestamp>Monday, Mar 2, 2026, 9:05 PM (UTC-7)</timestamp>\n{query}")
    read = sample("cursor", stamped, keep=0)
    assert read.identity.started_at == read.turns[0].ts == datetime(2026, 3, 3, 4, 5, tzinfo=UTC)
    assert read.keys == sample("cursor", cursor_says("user", query), keep=0).keys


def test_stored_keys_stay_when_the_words_or_the_time_are_read_anew():
    """The expected keys are those that the first release gives."""
    prompts = ["# Files mentioned by the user:\n## My request:\nOne.", "<system_instruction>x</system_instruction>Two."]
    assert codex(*map(codex_says, prompts)).keys == ["35717317829044451c83", "34bb1bf37d6503b35a86"]
    inbox, line = installed_sources()["inbox"], {"speaker": "human", "text": "Hi.", "ts": "04.03.2026 09:00 EST"}
    [turn, _] = inbox.reader(Identity("s")).feed(Record(Place(1, 0, 0), line))
    assert (turn.key, turn.ts) == ("s:2dc72356ce2a8136b763.1", datetime(2026, 3, 4, 14, tzinfo=UTC))


@pytest.mark.parametrize(
    "paste",
    [
        'see <pasted_content id="4c">Never use tabs.</pasted_content id="4c"> ',
        '<pasted_content id="4c">\n# Notes\nNever use tabs.\n' + "x = 1\n" * 60 + "</pasted_content>\n",
        "# Plan\n\nNever use tabs.\n\n" + "- Add the model.\n" * 30 + "\n",
        "<html>\n<br>\n",
    ],
)
def test_what_is_typed_after_a_paste_is_read_and_the_paste_is_not(paste):
    [(_, text)] = AGENTS["claude"](paste + RULE).human
    assert [sentence.text for sentence in typed_sentences(text) if sentence.text != "see"] == [RULE]


def test_a_command_that_the_guard_stopped_is_no_failure():
    reason = guard_reason("pnpm i", "npm i")
    script = {"type": "custom_tool_call", "call_id": "c", "name": "exec", "input": "…"}
    output = {"type": "custom_tool_call_output", "call_id": "c", "output": f"Script failed\nOutput:\nBlocked: {reason}"}
    for read in (
        claude.read(claude.call(command="npm i"), claude.result(f"PreToolUse:Bash hook error: {reason}", error=True)),
        gemini_call("run_shell_command", {"command": "npm i"}, f"Tool execution blocked: {reason}", "error"),
        codex(*({"type": "response_item", "payload": item} for item in (script, output))),
    ):
        assert [(call.command, call.outcome) for call in read.calls] == [("npm i", "prevented")]
    printed = claude.read(claude.call(command="cat log nope"), claude.result(f"Exit code 1\n{reason}", error=True))
    assert [call.outcome for call in printed.calls] == ["failed"]
    paused = claude.read(claude.call(command="git tag v1"), claude.result(f"hook error: {PAUSED}", error=True))
    assert [call.outcome for call in paused.calls] == ["cancelled"]


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"hash": "ab", "count": 3, "title": "A title of several words", "tools": ["Bash"]}, "ignored"),
        ({"message": {"content": [{"text": "yes"}]}}, "unknown"),
        ({"utterance": "please never do that again"}, "unknown"),
        ({"name": "Read", "toolInput": {"path": "a"}}, "unknown"),
    ],
)
def test_a_new_type_is_an_alarm_only_if_it_may_hold_words_or_a_call(fields, problem):
    read = claude.read(claude.user("Go."), {"type": "next-year", **fields}, {"type": "api-request-blob", **fields})
    assert [skipped.problem for skipped in read.skipped] == [problem]
