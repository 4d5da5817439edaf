"""Where each agent keeps its user-level settings, and what Harvest adds there."""

import os
from collections.abc import Sequence
from pathlib import Path

from harvest_assets.deliver.connect import launcher
from harvest_assets.deliver.connect.entries import ClaudeHooks, Entry, JsonServer, TomlServer
from harvest_assets.deliver.hooks import HOOKS, Hook
from harvest_assets.deliver.instructions import claude_folder, codex_folder
from harvest_assets.store.home import Home

AGENTS = ("claude", "codex", "cursor")


def settings_of(home: Home, agent: str, opt_in_hooks: Sequence[Hook] = ()) -> dict[str, tuple[Path, Entry]]:
    """By role, each file with its entry."""
    if agent == "codex":
        return {"server": (codex_folder() / "config.toml", TomlServer(launcher.server(home)))}
    if agent == "cursor":
        # Cursor does not start its servers in the project.
        server = launcher.server(home, "--project", "${workspaceFolder}")
        return {"server": (Path.home() / ".cursor" / "mcp.json", JsonServer(server))}
    # The state file is beside the settings folder, unless that was moved.
    state = (claude_folder() if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"
    hooks = [*(hook for hook in HOOKS if not hook.opt_in), *opt_in_hooks]
    return {
        "server": (state, JsonServer(launcher.server(home))),
        "hooks": (claude_folder() / "settings.json", ClaudeHooks(home, hooks)),
    }
