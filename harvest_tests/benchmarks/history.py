"""Generates Claude Code history of realistic shape: mostly tool output, five prompts per MB, 150 active days.

Tool output is cut from the Python standard library's source, so that it compresses and redacts like real code.
Prompts are the ranker's model-written examples, each made distinct; one in twenty-five holds a lesson.
"""

import json
import random
import sysconfig
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

ACTIVE_DAYS = 150
BYTES_PER_PROMPT = 200_000
SESSION_BYTES = (100_000, 2_000_000)
PROJECTS = [f"/home/ada/{name}" for name in ("orchard", "ledgerly", "tidepool", "quarry", "lantern", "meadow")]
EXAMPLES = Path(__file__).parents[2] / "data/ranker"


@cache
def _code() -> str:
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return "".join(path.read_text("utf-8", "replace") for path in files)


@cache
def _examples(folder: str) -> list[str]:
    lines = (line for path in sorted((EXAMPLES / folder).glob("*.txt")) for line in path.read_text().splitlines())
    return [line for line in lines if line.strip() and not line.startswith("#")]


class SessionWriter:
    def __init__(self, seed: str, start: datetime, projects: Sequence[str] = PROJECTS) -> None:
        self.random, self.time = random.Random(seed), start
        self.id, self.cwd, self.parent = self._uuid(), self.random.choice(projects), None

    def write(self, home: Path, size: int) -> Path:
        path = home / ".claude/projects" / self.cwd.replace("/", "-") / f"{self.id}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w") as file:
            written = next_prompt = 0
            while written < size:
                if written >= next_prompt:
                    written += file.write(self._reply(self._prose(600)) * bool(written) + self.prompt())
                    next_prompt += int(self.random.expovariate(1 / BYTES_PER_PROMPT) * 1.15)
                written += file.write(self._tool_call())
        return path

    def prompt(self) -> str:
        text = self.random.choice(_examples("lessons" if self.random.random() < 0.04 else "other"))
        return self._record("user", f"{text.rstrip('.')} ({self._file()})")

    def _tool_call(self) -> str:
        call, file = f"toolu_{self._uuid()[:23]}", f"{self.cwd}/{self._file()}"
        output = self._cut(min(int(self.random.lognormvariate(7.3, 1.3)), 60_000))
        tool, arguments = self.random.choice(
            [
                ("Read", {"file_path": file}),
                ("Edit", {"file_path": file, "old_string": self._cut(200), "new_string": self._cut(300)}),
                ("Bash", {"command": f"pytest -q {self._file()}"}),
                ("Bash", {"command": f"grep -rn {self._word()} {self._word()}"}),
            ]
        )
        failed = self.random.random() < 0.04
        result = {"type": "tool_result", "tool_use_id": call, "content": "Exit code 1\n" * failed + output}
        return (
            (self._reply(self._prose(150)) if self.random.random() < 0.4 else "")
            + self._record("assistant", [{"type": "tool_use", "id": call, "name": tool, "input": arguments}])
            + self._record("user", [result | {"is_error": failed}], toolUseResult={"stdout": output, "stderr": ""})
        )

    def _reply(self, text: str) -> str:
        return self._record("assistant", [{"type": "text", "text": text}])

    def _record(self, role: str, content: object, **fields: object) -> str:
        message: dict[str, object] = {"role": role, "content": content}
        if role == "assistant":
            usage = {"input_tokens": 9, "cache_read_input_tokens": 40_000, "output_tokens": self.random.randrange(900)}
            message |= {"id": f"msg_{self._uuid()}", "type": "message", "model": "claude-sonnet-4-5", "usage": usage}
        self.time += timedelta(seconds=self.random.randrange(1, 9))
        parent, self.parent = self.parent, self._uuid()
        where = {"cwd": self.cwd, "sessionId": self.id, "version": "2.1.50", "gitBranch": "main", "isSidechain": False}
        when = {"uuid": self.parent, "timestamp": f"{self.time:%Y-%m-%dT%H:%M:%S}.000Z"}
        record = {"parentUuid": parent, **where, "type": role, "message": message, **when, **fields}
        return json.dumps(record, separators=(",", ":")) + "\n"

    def _cut(self, length: int) -> str:
        start = self.random.randrange(len(_code()) - length)
        return _code()[start : start + length]

    def _prose(self, length: int) -> str:
        return " ".join(self.random.choices(_examples("other"), k=length // 60))

    def _word(self) -> str:
        return next((word for word in self._cut(200).split() if word.isalpha() and len(word) > 3), "core").lower()

    def _file(self) -> str:
        return f"{self.random.choice(('src', 'lib', 'tests'))}/{self._word()}.py"

    def _uuid(self) -> str:
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))


def generate(
    home: Path, megabytes: int, session_bytes: tuple[int, int] = SESSION_BYTES, projects: Sequence[str] = PROJECTS
) -> None:
    chance, left, number = random.Random(megabytes), megabytes * 1_000_000, 0
    last_day = datetime.now(UTC).replace(hour=6) - timedelta(days=1)
    while left > 0:
        start = last_day - timedelta(days=number % ACTIVE_DAYS * 2, minutes=chance.randrange(300))
        size = min(left, chance.randrange(*session_bytes))
        left -= SessionWriter(f"{megabytes}-{number}", start, projects).write(home, size).stat().st_size
        number += 1
