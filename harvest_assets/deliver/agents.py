"""The agents that Harvest can hand lessons to, and their own folders."""

import os
from pathlib import Path

AGENT_NAMES = {
    "claude": "Claude Code",
    "codex": "Codex",
    "copilot": "Copilot CLI",
    "cursor": "Cursor",
    "gemini": "Gemini CLI",
    "opencode": "OpenCode",
}
TO_TRUST = {
    "codex": "Codex skips hooks until you trust them: start it, and approve Harvest's in /hooks.",
    "gemini": "Gemini CLI starts MCP servers only in folders that you trust.",
}


def agent_folder(agent: str) -> Path:
    """Where it keeps the user's settings."""
    if agent == "gemini":
        return _moved_by("GEMINI_CLI_HOME", Path.home()) / ".gemini"
    if agent == "opencode":
        return _moved_by("XDG_CONFIG_HOME", Path.home() / ".config") / "opencode"
    variable = {"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME", "copilot": "COPILOT_HOME"}.get(agent, "")
    return _moved_by(variable, Path.home() / f".{agent}")


def claude_folder() -> Path:
    return agent_folder("claude")


def installed_agents() -> list[str]:
    """The agents that have a settings folder, or a command on the PATH."""
    import shutil  # Hooks import this module.

    return [agent for agent in AGENT_NAMES if agent_folder(agent).is_dir() or shutil.which(agent)]


def _moved_by(variable: str, usual: Path) -> Path:
    return Path(os.environ.get(variable) or usual).absolute()
