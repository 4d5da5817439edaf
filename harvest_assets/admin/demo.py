"""The bundled sample, and the store of its own in which the demo runs."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from importlib.resources import files
from pathlib import Path
from typing import Any
from uuid import NAMESPACE_URL, uuid5

import yaml

from harvest_assets.deliver.deliveries import backdate_all
from harvest_assets.store.clock import now
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger

# Writes a session of the sample as its agent would have.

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


# The sample's fortnight, laid out as a home folder whose day 14 is yesterday.

DAYS = 14


class Sample:
    def __init__(self, user_home: Path) -> None:
        script = yaml.safe_load(files("harvest_sample").joinpath("fortnight.yaml").read_text("utf-8"))
        self._user_home = user_home
        self._files: dict[str, str] = script["files"]
        self._today = now().astimezone().replace(hour=0, minute=0, second=0, microsecond=0)
        self.delivered_at = self._start_of(script["delivered_on_day"])
        self.sessions = [
            SampleSession(
                str(uuid5(NAMESPACE_URL, f"harvest-sample/{number}")),
                session["agent"],
                user_home / "code" / session["project"],
                self._start_of(session["day"]) + timedelta(hours=9, minutes=20 * number),
                session["steps"],
            )
            for number, session in enumerate(script["sessions"])
        ]
        self.projects = sorted({session.folder for session in self.sessions})

    def write_first_week(self) -> int:
        """Writes the sample's first week, with the projects' folders. Returns how many sessions it has."""
        for project in self.projects:
            (project / ".git").mkdir(parents=True)
        written_at = (self._start_of(0) + timedelta(hours=12)).timestamp()
        for name, text in self._files.items():
            (path := self._user_home / "code" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
            os.utime(path, (written_at, written_at))  # The audit dates a line by this where git has no date.
        return self._write([session for session in self.sessions if session.started_at < self.delivered_at])

    def write_second_week(self) -> int:
        return self._write([session for session in self.sessions if session.started_at >= self.delivered_at])

    def _write(self, sessions: list[SampleSession]) -> int:
        for session in sessions:
            session.write(self._user_home)
        return len(sessions)

    def _start_of(self, day: int) -> datetime:
        return self._today - timedelta(days=DAYS + 1 - day)


# Keeps the demo apart from the user's own transcripts, settings and store.

_MARKER = "this-is-harvests-demo"
_REDIRECTING = ("HARVEST_", "CLAUDE_", "CODEX_", "GEMINI_")


@contextmanager
def demo_stage(folder: Path) -> Iterator[tuple[Home, Path]]:
    """An empty store and an empty home folder, which the environment names for the duration."""
    if folder.exists() and any(folder.iterdir()):
        if not (folder / _MARKER).exists():
            raise HarvestError(f"{folder} holds other files. Give the demo an empty or new folder.")
        shutil.rmtree(folder)
    home, user_home = Home(folder / "store"), folder / "home"
    user_home.mkdir(parents=True)
    (folder / _MARKER).touch()
    outer = dict(os.environ)
    # The models are downloaded once, to where a real run will look for them.
    cache = Path(outer.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    caches = {"XDG_CACHE_HOME": str(cache), "HF_HOME": str(cache / "huggingface")}
    kept = {name: value for name, value in outer.items() if not name.startswith(_REDIRECTING)}
    own = {"HOME": str(user_home), "USERPROFILE": str(user_home), "HARVEST_HOME": str(home.root)}
    _set_environment(caches | kept | own)
    try:
        yield home, user_home
    finally:
        _set_environment(outer)


def backdate_deliveries(home: Home, moment: datetime) -> None:
    """The demo plays a fortnight in seconds, so its export has to stand at the right place in the story."""
    with open_ledger(home) as ledger:
        backdate_all(ledger, moment)


def _set_environment(variables: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(variables)
