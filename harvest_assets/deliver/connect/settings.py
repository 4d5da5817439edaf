"""Where each agent keeps its user-level settings, and what Harvest adds there."""

import os
from pathlib import Path

from harvest_assets.deliver.agents import claude_folder, codex_folder
from harvest_assets.deliver.connect import launcher
from harvest_assets.deliver.connect.entries import ClaudeHooks, Entry, JsonServer, TomlServer
from harvest_assets.store.home import Home


def settings_of(home: Home, agent: str, with_guard: bool = False) -> dict[str, tuple[Path, Entry]]:
    """By role, each file with its entry."""
    if agent == "codex":
        return {"server": (codex_folder() / "config.toml", TomlServer(launcher.server(home)))}
    if agent == "cursor":
        # Cursor does not start its servers in the project.
        server = launcher.server(home, "--project", "${workspaceFolder}")
        return {"server": (Path.home() / ".cursor" / "mcp.json", JsonServer(server))}
    # The state file is beside the settings folder, unless that was moved.
    state = (claude_folder() if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"
    return {
        "server": (state, JsonServer(launcher.server(home))),
        "hooks": (claude_folder() / "settings.json", ClaudeHooks(home, with_guard)),
    }
