"""The commands that agents run. They need neither the user's PATH nor any other variable."""

import re
import shlex
import sys
from pathlib import Path
from typing import Any

from harvest_assets.store.home import Home

# Agents start these inside a project. Without -E and -P, its PYTHONPATH or its own `click.py` would be imported.
_ARGUMENTS = ["-E", "-P", "-m", "harvest_assets"]
_HOOK = re.compile(r" -m harvest_assets hook ([\w-]+)")


def server(home: Home, *options: str) -> dict[str, Any]:
    return {"command": sys.executable, "args": [*_ARGUMENTS, "mcp", *options], "env": {"HARVEST_HOME": str(home.root)}}


def is_our_server(entry: Any) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("args"), list) and "harvest_assets" in entry["args"]


def hook_command(home: Home, name: str) -> str:
    """Silent even once Harvest itself is gone."""
    words = shlex.join([Path(sys.executable).as_posix(), *_ARGUMENTS, "hook", name])
    return f"HARVEST_HOME={shlex.quote(str(home.root))} {words} 2>/dev/null || true"


def hook_name(handler: Any) -> str | None:
    """Which of Harvest's hooks an entry of the settings runs, if any."""
    found = isinstance(handler, dict) and _HOOK.search(str(handler.get("command")))
    return found[1] if found else None
