"""One small model-written transcript per format. In each, the person says PROMPTS and `make` fails once."""

import json
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from harvest_tests.support.sessions import Session

PROJECT = "/home/ada/orchard"
PROMPTS = ["Warum schlägt make fehl? 日本語 🙂", "line one\u2028line two"]
START = datetime(2026, 3, 1, 9, tzinfo=UTC)


def at(seconds=0, days=0):
    return (START + timedelta(days, seconds)).isoformat()


def lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


@dataclass(frozen=True)
class Sample:
    agent: str
    path: str
    records: list
    document: bool = False

    def encode(self):
        if not self.document:
            return lines(self.records)
        header, *messages = self.records
        return json.dumps(header | {"messages": messages}, indent=2, ensure_ascii=False).encode()

    def plus(self, *records):
        return replace(self, records=[*self.records, *records])


def cursor_says(role, text, *blocks):
    return {"role": role, "message": {"content": [{"type": "text", "text": text}, *blocks]}}


def windsurf_step(kind, status="done", **fields):
    return {"type": kind, "status": status, kind: fields}


def antigravity_step(index, source, kind, content=None, **fields):
    step = {"step_index": index, "source": source, "type": kind, "status": "DONE", "created_at": at(index)}
    return step | {"content": content} | fields


def gemini_message(key, kind, content, **fields):
    return {"id": key, "timestamp": at(), "type": kind, "content": content} | fields


def lingtai_event(kind, seconds=0, days=0, **fields):
    ts = (START + timedelta(days, seconds)).timestamp()
    return {"type": kind, "address": "scout", "agent_name": "Scout", "ts": ts} | fields


def history_line(text, session_id, project=PROJECT, time=START):
    line = {"display": text, "pastedContents": {}, "timestamp": int(time.timestamp() * 1000), "project": project}
    return line | ({"sessionId": session_id} if session_id else {})


def copilot_event(key, kind, **data):
    return {"type": kind, "data": data, "id": f"copilot-event-{key}", "timestamp": at(key)}


def _codex(kind, **payload):
    return {"timestamp": at(), "type": kind, "payload": payload}


def _antigravity_run(command):
    return [{"name": "run_command", "args": {"CommandLine": json.dumps(command), "Cwd": json.dumps(PROJECT)}}]


_claude = Session("sample", start=START).says(PROMPTS[0]).runs("make", "boom", 2).says(PROMPTS[1])
_brain = ".gemini/antigravity-cli/brain"
_context = f"<session_context>\n- **Workspace Directories:**\n  - {PROJECT}\n</session_context>"
_gemini_call = {
    "name": "run_shell_command",
    "args": {"command": "make"},
    "status": "success",
    "result": [{"functionResponse": {"response": {"output": "Output: boom\nExit Code: 2"}}}],
}
_gemini_tokens = {"input": 100, "cached": 40, "output": 7, "thoughts": 3}
_gemini_reply = gemini_message("m2", "gemini", "Trying.", tokens=_gemini_tokens, toolCalls=[_gemini_call])
_gemini_prompts = [
    gemini_message("m1", "user", f"{PROMPTS[0]}\n--- Content from referenced files ---\nall: build"),
    gemini_message("m3", "user", [{"text": "<system_note>x</system_note>"}, {"text": PROMPTS[1]}]),
]
_lingtai_call = {"tool_name": "shell", "tool_call_id": "c1", "tool_args": {"input": {"command": "make"}}}

# fmt: off
SAMPLES = {
    "claude": Sample("claude", _claude.path, _claude.records),
    "claude history": Sample("claude", ".claude/history.jsonl", [
        # At the transcript's own time, the same words would count as its copies.
        history_line(text, "gone", time=START.replace(hour=7)) for text in (PROMPTS[0], "/clear", PROMPTS[1])
    ]),
    "codex": Sample("codex", ".codex/sessions/2026/03/01/rollout-sample.jsonl", [
        _codex("session_meta", id="codex-1", timestamp=at(), cwd=PROJECT),
        _codex("event_msg", type="user_message", message=PROMPTS[0]),
        _codex("response_item", type="function_call", name="shell_command", call_id="c",
            arguments='{"command":"make"}'),
        _codex("response_item", type="function_call_output", call_id="c", output="Exit code: 2\nOutput:\nboom"),
        _codex("event_msg", type="user_message", message=PROMPTS[1]),
    ]),
    "cursor": Sample("cursor", ".cursor/projects/home-ada-orchard/agent-transcripts/cursor-1/cursor-1.jsonl", [
        cursor_says("user", f"<attached_files>a.c</attached_files><user_query>\n{PROMPTS[0]}\n</user_query>"),
        cursor_says("assistant", "[REDACTED]", {"type": "tool_use", "name": "Shell", "input": {"command": "make"}}),
        {"type": "turn_ended", "status": "success"},
        cursor_says("user", PROMPTS[1]),
    ]),
    "windsurf": Sample("windsurf", ".windsurf/transcripts/windsurf-1.jsonl", [
        windsurf_step("user_input", user_response=PROMPTS[0]),
        windsurf_step("run_command", command="make", cwd=PROJECT, exit_code=2, output="boom"),
        windsurf_step("user_input", user_response=PROMPTS[1]),
    ]),
    "antigravity": Sample("antigravity", f"{_brain}/agy-1/.system_generated/logs/transcript.jsonl", [
        antigravity_step(0, "USER_EXPLICIT", "USER_INPUT", f"<USER_REQUEST>\n{PROMPTS[0]}\n</USER_REQUEST>\n"
            "<USER_SETTINGS_CHANGE>The user changed setting `Model Selection` from None to Gemini 3.1 Pro (Low). "
            "No need to comment.</USER_SETTINGS_CHANGE>"),
        antigravity_step(2, "MODEL", "RUN_COMMAND", "The command failed with exit code: 2\nboom"),
        antigravity_step(1, "MODEL", "PLANNER_RESPONSE", tool_calls=_antigravity_run("make")),
        antigravity_step(3, "SYSTEM", "CHECKPOINT", f"The user asked: {PROMPTS[0]}"),
        antigravity_step(4, "USER_EXPLICIT", "USER_INPUT", f"<USER_REQUEST>{PROMPTS[1]}</USER_REQUEST>"),
    ]),
    "gemini": Sample("gemini", ".gemini/tmp/orchard/chats/session-1.jsonl", [
        {"sessionId": "gemini-1", "projectHash": "ab12", "startTime": at(), "kind": "main"},
        {"$set": {"messages": [gemini_message("m0", "user", [{"text": _context}])]}},
        _gemini_prompts[0],
        gemini_message("m2", "gemini", "", tokens=_gemini_tokens),
        _gemini_reply,
        _gemini_prompts[1],
        {"$rewindTo": "m3"},
        {"$set": {"messages": [
            gemini_message("m4", "user", [{"text": "<state_snapshot>It failed.</state_snapshot>"}]),
            gemini_message("m5", "user", PROMPTS[0]),
        ]}},
    ]),
    "gemini document": Sample("gemini", ".gemini/tmp/cd34/chats/session-2.json", [
        {"sessionId": "gemini-2", "projectHash": "cd34", "startTime": at()},
        _gemini_prompts[0], _gemini_reply, _gemini_prompts[1],
    ], document=True),
    "copilot": Sample("copilot", ".copilot/session-state/copilot-1/events.jsonl", [
        copilot_event(0, "session.start", sessionId="copilot-1", startTime=at(), context={"cwd": PROJECT}),
        copilot_event(1, "user.message", content=PROMPTS[0], transformedContent="<reminder>x</reminder>"),
        copilot_event(2, "assistant.turn_start", turnId="0"),
        copilot_event(3, "tool.execution_start", toolCallId="c", toolName="bash", arguments={"command": "make"}),
        copilot_event(4, "tool.execution_complete", toolCallId="c", success=True, shellExecution={"exitCode": 2},
            result={"content": "boom\n<shellId: 0 completed with exit code 2>"}),
        copilot_event(5, "user.message", content=PROMPTS[1]),
    ]),
    "lingtai": Sample("lingtai", "orchard/.lingtai/scout/logs/events.jsonl", [
        lingtai_event("text_input", text="[09:00] Say hello."),
        lingtai_event("mail_received", 1, sender_address="human", message=PROMPTS[0]),
        lingtai_event("llm_call", 2, model="glm-5"),
        lingtai_event("aed_attempt", 3, error="429 rate limit"),
        lingtai_event("tool_call", 4, **_lingtai_call),
        lingtai_event("tool_result", 5, **_lingtai_call, status="ok", result={"exit_code": 2, "stderr": "boom"}),
        lingtai_event("email_sent", 6, message="It fails."),
        lingtai_event("mail_sent", 7, message="It fails."),
        lingtai_event("mail_received", 8, address="builder", message="I am another agent."),
        lingtai_event("psyche_molt", 9),
        lingtai_event("heartbeat_start", days=20),
        lingtai_event("mail_received", days=40, address="human", message=PROMPTS[1]),
    ]),
    "inbox": Sample("inbox", ".harvest/inbox/notes.jsonl", [
        {"session_id": "inbox-1", "cwd": PROJECT, "ts": at(), "speaker": "human", "text": PROMPTS[0]},
        {"speaker": "tool", "command": "make", "exit_code": 2, "text": "boom"},
        {"session_id": "inbox-2", "cwd": PROJECT, "ts": at(days=1), "speaker": "human", "text": PROMPTS[1]},
    ]),
}
# fmt: on


def save(box, sample, content=None):
    """LingTai's project is put in its registry too."""
    if sample.agent == "lingtai":
        box.put(".lingtai-tui/registry.jsonl", lines([{"path": str(box.user_home / "orchard")}]))
    return box.put(sample.path, sample.encode() if content is None else content)
