"""The commands that agents run. They need neither the user's PATH nor any other variable."""

import shlex
import sys
from pathlib import Path
from typing import Any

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
