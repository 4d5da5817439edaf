"""Writes a session of the sample as its agent would have."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

Json = dict[str, Any]
_PACE = timedelta(seconds=20)


@dataclass(frozen=True)
class SampleSession:
    session_id: str
    agent: str
    folder: Path
    started_at: datetime
    steps: list[Json]

    def write(self, user_home: Path) -> None:
        if self.agent == "codex":
            path = f".codex/sessions/{self.started_at:%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}-{self.session_id}.jsonl"
            records = list(self._codex())
        else:
            path, records = f".claude/projects/sample-{self.folder.name}/{self.session_id}.jsonl", list(self._claude())
        times = ((self.started_at + number * _PACE).isoformat() for number in range(len(records)))
        lines = (json.dumps(record | {"timestamp": time}) + "\n" for record, time in zip(records, times, strict=True))
        (user_home / path).parent.mkdir(parents=True, exist_ok=True)
        (user_home / path).write_text("".join(lines), "utf-8")

    def _claude(self) -> Iterator[Json]:
        shared = {"sessionId": self.session_id, "cwd": str(self.folder), "gitBranch": "main", "version": "2.1.50"}
        for number, step in enumerate(self.steps):
            key = f"{self.session_id}-{number}"
            for role, content in self._claude_messages(step, key):
                message = {"id": key, "role": role, "content": content}
                yield shared | {"type": role, "uuid": f"{key}-{role}", "message": message}

    def _claude_messages(self, step: Json, call_id: str) -> Iterator[tuple[str, object]]:
        match step:
            case {"you": text}:
                yield "user", text
                return
            case {"agent": text}:
                yield "assistant", [{"type": "text", "text": text}]
                return
            case {"run": command}:
                tool, arguments = "Bash", {"command": command}
            case _:
                [(verb, file)] = step.items()
                tool, arguments = verb.title(), {"file_path": str(self.folder / file)}
        output = (f"Exit code {step['exit']}\n" if "exit" in step else "") + step.get("out", "ok")
        yield "assistant", [{"type": "tool_use", "id": call_id, "name": tool, "input": arguments}]
        yield "user", [{"type": "tool_result", "tool_use_id": call_id, "content": output, "is_error": "exit" in step}]

    def _codex(self) -> Iterator[Json]:
        meta = {"id": self.session_id, "cwd": str(self.folder), "cli_version": "0.120.0", "source": "cli"}
        yield {"type": "session_meta", "payload": meta | {"git": {"branch": "main"}}}
        for number, step in enumerate(self.steps):
            if "run" in step:
                call = {"call_id": f"call_{self.session_id}-{number}"}
                command = {"name": "shell_command", "arguments": json.dumps({"command": step["run"]})}
                output = f"Exit code: {step.get('exit', 0)}\nWall time: 1 seconds\nOutput:\n{step['out']}"
                yield {"type": "response_item", "payload": call | {"type": "function_call"} | command}
                yield {"type": "response_item", "payload": call | {"type": "function_call_output", "output": output}}
            elif "you" in step:
                yield {"type": "event_msg", "payload": {"type": "user_message", "message": step["you"]}}
            else:
                content = [{"type": "output_text", "text": step["agent"]}]
                yield {"type": "event_msg", "payload": {"type": "agent_message", "message": step["agent"]}}
                yield {"type": "response_item", "payload": {"type": "message", "role": "assistant", "content": content}}
