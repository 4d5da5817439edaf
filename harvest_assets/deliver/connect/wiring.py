"""Which of an agent's events runs which hook."""

from collections.abc import Collection
from typing import Any, NamedTuple

from harvest_assets.deliver.connect.launcher import HOOK_SECONDS


class Wire(NamedTuple):
    hook: str
    event: str
    matcher: str | None = None

    def group(self, command: str, agent: str) -> dict[str, Any]:
        """Its entry in the settings."""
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
