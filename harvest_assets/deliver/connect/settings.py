"""Where each agent keeps its user-level settings, and what Harvest adds there."""

import json
import os
import re
from collections.abc import Collection
from pathlib import Path

from harvest_assets.deliver.agents import agent_folder
from harvest_assets.deliver.connect import launcher
from harvest_assets.deliver.connect.entries import (
    SERVER_NAME,
    AllowedTools,
    Entries,
    Entry,
    JsonHooks,
    JsonServer,
    OwnFile,
    TomlServer,
)
from harvest_assets.deliver.connect.launcher import wires_of
from harvest_assets.deliver.mcp_greeting import read_only_tools
from harvest_assets.store.home import Home

Settings = dict[str, tuple[Path, Entry]]  # By role, each file with its entry.

_SKILLS = Path(__file__).parents[1] / "plugin" / "skills"


def settings_of(home: Home, agent: str, extras: Collection[str] = ()) -> Settings:
    """`extras` names the optional hooks to have."""
    folder, server = agent_folder(agent), launcher.server(home)
    hooks = JsonHooks(home, agent, wires_of(agent, extras))
    settings: Settings
    match agent:
        case "claude":
            # The state file is beside the settings folder, unless that was moved.
            state = (folder if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"
            allowed = AllowedTools([f"mcp__{SERVER_NAME}__{tool}" for tool in read_only_tools()])
            settings = {
                "server": (state, JsonServer({"type": "stdio"} | server)),
                "hooks": (folder / "settings.json", Entries(hooks, allowed)),
            }
        case "codex":
            server["tool_timeout_sec"] = 600  # Reading a packet may first have to mine.
            settings = {"server": (folder / "config.toml", TomlServer(server)), "hooks": (folder / "hooks.json", hooks)}
        case "copilot":
            settings = {
                "server": (folder / "mcp-config.json", JsonServer({"type": "local"} | server | {"tools": ["*"]})),
                "hooks": (folder / "hooks" / "harvest.json", hooks),
            }
        case "cursor":
            server = launcher.server(home, "--project", "${workspaceFolder}")  # It starts servers elsewhere.
            return {"server": (folder / "mcp.json", JsonServer({"type": "stdio"} | server))}
        case "gemini":
            policy = f'[[rule]]\nmcpName = "{SERVER_NAME}"\ntoolName = {json.dumps(read_only_tools())}\n'
            policy = f'# {OwnFile.NOTICE}\n{policy}decision = "allow"\npriority = 1\n'  # The user's own rules win.
            settings = {
                "hooks": (folder / "settings.json", Entries(JsonServer(server), hooks)),
                "policy": (folder / "policies" / "harvest.toml", OwnFile(policy)),
            }
        case _:
            settings = _of_opencode(home, folder, extras)
    skills = (folder if agent == "claude" else Path.home() / ".agents") / "skills"
    return settings | _skills(skills.resolve())  # Many people link one of the two folders to the other.


def takes_hooks(agent: str) -> bool:
    """Whether hooks can be installed.

    With a plug-in, OpenCode waits at each start until it has fetched this package: over a minute, when offline.
    """
    if agent == "opencode":
        return (agent_folder(agent) / "node_modules" / "@opencode-ai" / "plugin").is_dir()
    return agent != "cursor"


def _of_opencode(home: Home, folder: Path, extras: Collection[str]) -> Settings:
    server = launcher.server(home)
    local = {"type": "local", "command": [server["command"], *server["args"]], "environment": server["env"]}
    names = [name for name in ("opencode.json", "opencode.jsonc") if (folder / name).exists()]
    call = launcher.program(home, "hook") | {"timeout": 1000 * launcher.HOOK_SECONDS, "extras": sorted(extras)}
    script = Path(__file__).with_name("opencode.js").read_text("utf-8").replace("__HARVEST__", json.dumps(call))
    return {
        "server": (folder / (names or ["opencode.json"])[0], JsonServer(local, "mcp")),
        "hooks": (folder / "plugins" / "harvest.js", OwnFile(f"// {OwnFile.NOTICE}\n{script}")),
    }


def _skills(folder: Path) -> Settings:
    """The plug-in's, without the frontmatter that only works there."""
    settings: Settings = {}
    for source in sorted(_SKILLS.glob("*/SKILL.md")):
        _, head, body = source.read_text("utf-8").split("---\n", 2)
        kept = "".join(
            re.findall(
                r"^(?:name|description|disable-model-invocation|allowed-tools):.*\n(?: .*\n)*", head, re.MULTILINE
            )
        )
        kept = kept.replace(f"mcp__plugin_harvest_{SERVER_NAME}__", f"mcp__{SERVER_NAME}__")
        skill = OwnFile(f"---\n{kept}---\n<!-- {OwnFile.NOTICE} -->\n{body}")
        settings[f"skill {source.parent.name}"] = (folder / source.relative_to(_SKILLS), skill)
    return settings
