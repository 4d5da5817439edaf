"""Claude Code sessions, written a turn at a time."""

import json
import re
from datetime import UTC, datetime, timedelta
from hashlib import md5
from uuid import UUID

PROJECT = "/home/ada/orchard"


def days_ago(days, hour=10):
    return (datetime.now(UTC) - timedelta(days=days)).replace(hour=hour, minute=0, second=0, microsecond=0)


def _uuid(*parts):
    return str(UUID(md5(repr(parts).encode()).hexdigest()))


class Session:
    def __init__(self, name, cwd=PROJECT, start=None, **fields):
        self.id = _uuid(name)
        self.cwd, self.start, self.fields = cwd, start or days_ago(1), {"gitBranch": "main"} | fields
        self.records = []

    @property
    def path(self):
        return f".claude/projects/{re.sub(r'[^0-9A-Za-z]', '-', self.cwd or 'nowhere')}/{self.id}.jsonl"

    def says(self, text):
        return self.record("user", text)

    def replies(self, text):
        return self.record("assistant", [{"type": "text", "text": text}])

    def calls(self, tool, arguments, output="ok", failed=False):
        call_id = f"toolu_{_uuid(self.id, len(self.records))[:8]}"
        self.record("assistant", [{"type": "tool_use", "id": call_id, "name": tool, "input": arguments}])
        return self.record(
            "user", [{"type": "tool_result", "tool_use_id": call_id, "content": output, "is_error": failed}]
        )

    def runs(self, command, output="ok", exit_code=0):
        shown = f"Exit code {exit_code}\n{output}" if exit_code else output
        return self.calls("Bash", {"command": command}, shown, failed=bool(exit_code))

    def fork(self, name):
        fork = Session(name, self.cwd, self.start, **self.fields)
        fork.records = [record | {"sessionId": fork.id} for record in self.records]
        return fork

    def record(self, role, content, **fields):
        number = len(self.records)
        message = {"role": role, "content": content}
        if role == "assistant":
            usage = {"input_tokens": 100, "output_tokens": 10}
            message |= {"id": f"msg_{_uuid(self.id, number)[:13]}", "model": "claude-sonnet-4-5", "usage": usage}
        moment = self.start + timedelta(seconds=5 * number)
        placed = {
            "sessionId": self.id,
            "uuid": _uuid(self.id, number),
            "timestamp": moment.isoformat(),
            "cwd": self.cwd,
        }
        self.records.append({"type": role, "version": "2.1.50", "message": message} | placed | self.fields | fields)
        return self

    def encode(self):
        return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in self.records).encode()
