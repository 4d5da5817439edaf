"""How each real agent is pointed at the scripted model, started, and made to use its tools."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from harvest_tests.agents.model import Use

_ALLOWED = "Bash,Write,Agent,mcp__plugin_harvest_harvest"  # A plug-in cannot allow its own tools.
COMMANDS = {
    "claude": ["claude", "--permission-mode", "manual", "--allowedTools", _ALLOWED, "-p"],
    "codex": ["codex", "exec", "--dangerously-bypass-hook-trust", "--sandbox", "danger-full-access"],
    "copilot": ["copilot", "--allow-tool", "shell", "--allow-tool", "write", "-p"],
    "gemini": ["gemini", "-m", "gemini-2.5-flash", "--allowed-tools", "run_shell_command,write_file", "-p"],
    "opencode": ["opencode", "run"],
}


class Desk:
    """A home folder in which each agent is past its first-run questions."""

    def __init__(self, box, project, model):
        self.box, self.project, self.model = box, project, model
        agents, tools = Path(os.environ["AGENTS_FOLDER"]), box.root / "bin"
        tools.mkdir()
        (tools / "node").symlink_to(shutil.which("node"))
        (tools / "harvest").symlink_to(Path(sys.executable).with_name("harvest"))
        self.environment = box.variables | {
            "PATH": f"{agents}/node_modules/.bin:{tools}:/usr/bin:/bin",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "PWD": str(project),
            **{name: os.environ[name] for name in ("HF_HOME", "HF_HUB_OFFLINE", "KF_RULE_CACHE_DIR")},
            **dict.fromkeys(
                ("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "COPILOT_PROVIDER_BASE_URL"), model.address
            ),
            **dict.fromkeys(("ANTHROPIC_API_KEY", "GEMINI_API_KEY", "COPILOT_PROVIDER_API_KEY"), "none"),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_MODEL": "claude-sonnet-4.5",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
        }
        box.put(".bash_profile", f"PATH={self.environment['PATH']}")  # Some start hooks in a login shell.
        box.put(
            ".codex/config.toml",
            'model_provider = "scripted"\nfeatures.daemon_auto_start = false\n\n'
            f'[model_providers.scripted]\nname = "scripted"\nbase_url = "{model.address}/v1"\n',
        )
        gemini = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
        box.put(".gemini/settings.json", json.dumps(gemini))
        provider = {"anthropic": {"options": {"baseURL": f"{model.address}/v1"}}}
        opencode = {"model": "anthropic/claude-sonnet-4-5", "provider": provider}
        folder = box.put(".config/opencode/opencode.json", json.dumps(opencode)).parent
        for fetched in (agents / "opencode").iterdir():
            (folder / fetched.name).symlink_to(fetched)

    def run(self, *command):
        options = {"env": self.environment, "cwd": self.project, "stdin": subprocess.DEVNULL, "timeout": 180}
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr

    def ask(self, agent, prompt, *script, options=()):
        """What the model was sent, request by request."""
        self.model.script, self.model.requests = list(script), []
        self.run(*COMMANDS[agent], prompt, *options)
        return self.model.requests


def shell(agent, line):
    if agent == "codex":
        return _scripted(f"exec_command({json.dumps({'cmd': line})})")
    return Use("^([Bb]ash|run_shell_command)$", {"command": line, "description": "Run it"})


def write(agent, path):
    if agent == "codex":
        patch = f"*** Begin Patch\n*** Add File: {path}\n+new\n*** End Patch"
        return _scripted(f"apply_patch({json.dumps(patch)})")
    if agent == "copilot":
        return Use("^create$", {"path": str(path), "file_text": "new"})
    return Use(
        "^([Ww]rite|write_file)$", {"filePath" if agent == "opencode" else "file_path": str(path), "content": "new"}
    )


def recall(agent, query, by_plug_in=False):
    if agent == "codex":
        return _scripted(f"mcp__harvest__recall({json.dumps({'query': query})})")
    server = "plugin_harvest_harvest" if by_plug_in else "harvest"
    return Use(f"mcp__{server}__recall" if agent == "claude" else "harvest.+recall", {"query": query})


def delegate(agent, task):
    if agent == "copilot":
        return Use("^task$", {"description": "Help", "prompt": task, "name": "helper", "agent_type": "general-purpose"})
    kind = "general" if agent == "opencode" else "general-purpose"
    waits = {"run_in_background": False} if agent == "claude" else {}
    return Use("^(Agent|task)$", {"description": "Help", "prompt": task, "subagent_type": kind} | waits)


def _scripted(call):
    return Use("^exec$", f"text(JSON.stringify(await tools.{call}))")
