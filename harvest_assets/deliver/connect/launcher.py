"""The commands that agents run, and the events that run them. They need neither the user's PATH nor their shell."""

import shlex
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from harvest_assets.store.home import Home

HOOK_SECONDS = 5
# Agents start these inside a project. Without -E and -P, its PYTHONPATH or its own `click.py` would be imported.
_ARGUMENTS = ["-E", "-P", "-m", "harvest_assets"]


def program(home: Home, *arguments: str) -> dict[str, Any]:
    return {"command": sys.executable, "args": [*_ARGUMENTS, *arguments], "env": {"HARVEST_HOME": str(home.root)}}


def server(home: Home, *options: str) -> dict[str, Any]:
    return program(home, "mcp", *options)


def is_our_server(entry: Any) -> bool:
    """OpenCode has the arguments in `command`."""
    words = entry.get("args", entry.get("command")) if isinstance(entry, dict) else None
    return isinstance(words, list) and "harvest_assets" in words


def hook_command(home: Home, name: str, agent: str) -> str:
    """Silent even once Harvest itself is gone."""
    words = shlex.join([Path(sys.executable).as_posix(), *_ARGUMENTS, "hook", name, agent])
    return f"HARVEST_HOME={shlex.quote(str(home.root))} {words} 2>/dev/null || true"


def is_our_hook(handler: Any) -> bool:
    return isinstance(handler, dict) and " -m harvest_assets hook " in str(handler.get("command"))


# Which of an agent's events runs which hook.


class Wire(NamedTuple):
    hook: str
    event: str
    matcher: str | None = None

    def group(self, command: str, agent: str) -> dict[str, Any]:
        """The hook's entry in the settings."""
        seconds = 3 if self.hook == SESSION_END else HOOK_SECONDS  # Codex allows no more there.
        handler = {"type": "command", "command": command, "timeout": seconds * (1000 if agent == "gemini" else 1)}
        return ({"matcher": self.matcher} if self.matcher else {}) | {"hooks": [handler]}


# Codex and Copilot take Claude Code's names, for tools too, and pass over an event that they lack.
CLAUDE_FORMAT = (
    Wire("session-start", "SessionStart"),
    Wire("subagent-start", "SubagentStart"),
    Wire("compact", "PreCompact"),
    Wire("prompt", "UserPromptSubmit"),
    Wire("guard", "PreToolUse", "Bash"),
    Wire("action", "PreToolUse", "Bash|Edit|Write|NotebookEdit|apply_patch"),
    Wire("failure", "PostToolUseFailure", "Bash"),
    Wire("failure", "PostToolUse", "Bash"),  # In Claude Code, for an error that a pipe hides.
    Wire("session-end", "SessionEnd"),
)
# `BeforeTool` can add no text. The model reads that of either event with the tool's result.
_GEMINI = (
    Wire("session-start", "SessionStart"),
    Wire("prompt", "BeforeAgent"),
    Wire("guard", "BeforeTool", "run_shell_command"),
    Wire("pause", "BeforeTool", "run_shell_command|replace|write_file"),
    Wire("action", "AfterTool", "run_shell_command|replace|write_file"),
    Wire("failure", "AfterTool", "run_shell_command"),
    Wire("session-end", "SessionEnd"),
)
GUARD, PAUSE, SESSION_END = "guard", "pause", "session-end"  # Each is installed only when the user asks for it.


def wires_of(agent: str, extras: Collection[str]) -> list[Wire]:
    wires = _GEMINI if agent == "gemini" else CLAUDE_FORMAT
    unwanted = {GUARD, PAUSE, SESSION_END}.difference(extras)
    lacking = "PostToolUseFailure" if agent == "codex" else None
    return [wire for wire in wires if wire.hook not in unwanted and wire.event != lacking]
