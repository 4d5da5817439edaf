"""`connect`, `disconnect` and `uninstall`, on settings as people keep them."""

import json
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from harvest_assets.deliver import connect
from harvest_assets.deliver.agents import AGENT_NAMES
from harvest_assets.deliver.connect.launcher import CLAUDE_FORMAT
from harvest_assets.deliver.editing.json_text import parse
from harvest_assets.deliver.mcp_greeting import read_only_tools
from harvest_tests.support.promoted import files_under, repository, seed

PNPM = "Install packages with pnpm, never npm."
SETTINGS = (
    '\ufeff{\r\n\t// Mine\r\n\t"model": "opus", /* é */\r\n\t"hooks": {\r\n\t\t"SessionStart": [\r\n'
    '\t\t\t{"hooks": [{"type": "command", "command": "say hi"}]} // greets\r\n'
    '\t\t],\r\n\t\t"UserPromptSubmit": []\r\n\t}\r\n}'
)
HOMES = {
    "nothing": {},
    "empty files": {
        ".claude.json": "",
        ".claude/settings.json": "{}",
        ".codex/config.toml": "",
        ".cursor/mcp.json": "\n",
    },
    "lived in": {
        ".claude.json": '{"numStartups":3,"mcpServers":{"db":{"command":"db"}},"tip":1.50}',
        ".claude/settings.json": SETTINGS,
        ".codex/config.toml": '# Mine\r\nmodel   = "o"\r\n\r\n[mcp_servers.db]\r\ncommand = "db" # last',
        ".cursor/mcp.json": '{\n    "mcpServers": {},\n}\n',
        ".codex/hooks.json": SETTINGS,
        ".gemini/settings.json": SETTINGS,
        ".copilot/mcp-config.json": '{"mcpServers":{}}',
        ".config/opencode/opencode.jsonc": '{\n  // Mine\n  "mcp": {"db": {"command": ["db"]}},\n}',
        ".config/opencode/node_modules/@opencode-ai/plugin/package.json": "{}",
    },
}


def read(box, name):
    return parse((box.user_home / name).read_text("utf-8-sig"))


@pytest.mark.parametrize("files", HOMES.values(), ids=HOMES)
def test_connecting_twice_adds_one_entry_and_disconnecting_restores_every_byte(box, files):
    for name, content in files.items():
        box.put(name, content)
    before = files_under(box.user_home)
    for agent in AGENT_NAMES:
        assert "harvest_assets" in box.harvest("connect", agent, "--yes").stdout
        connected = files_under(box.user_home)
        box.harvest("connect", agent)
        assert files_under(box.user_home) == connected
    codex = tomllib.loads((box.user_home / ".codex/config.toml").read_text())["mcp_servers"]
    for servers in (codex, read(box, ".claude.json")["mcpServers"], read(box, ".cursor/mcp.json")["mcpServers"]):
        assert servers["harvest"]["env"] == {"HARVEST_HOME": str(box.home.root)}
    assert "hook prompt" in read(box, ".claude/settings.json")["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]
    for agent in AGENT_NAMES:
        box.harvest("disconnect", agent)
    assert files_under(box.user_home) == before


def test_what_the_user_added_since_survives_disconnecting(box):
    box.harvest("connect", "claude", "--yes")
    settings, mine = read(box, ".claude/settings.json"), {"type": "command", "command": "say hi"}
    settings["hooks"]["SessionStart"][0]["hooks"].append(mine)
    box.put(".claude/settings.json", json.dumps(settings | {"model": "opus"}, indent=4))
    box.put(".claude.json", json.dumps(read(box, ".claude.json") | {"numStartups": 4}))
    box.harvest("disconnect", "claude")
    assert read(box, ".claude/settings.json") == {"hooks": {"SessionStart": [{"hooks": [mine]}]}, "model": "opus"}
    assert read(box, ".claude.json") == {"numStartups": 4}


def test_links_and_modes_stay(box):
    real = box.put("dotfiles/settings.json", "{}\n")
    real.chmod(0o640)
    (link := box.user_home / ".claude/settings.json").parent.mkdir()
    link.symlink_to(real)
    box.harvest("connect", "claude", "--yes")
    assert link.is_symlink() and "SessionStart" in real.read_text() and real.stat().st_mode & 0o777 == 0o640
    assert (box.user_home / ".claude.json").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("agent", "name", "content", "reason"),
    [
        ("claude", ".claude/settings.json", '{"model": ', "is not valid JSON"),
        ("claude", ".claude/settings.json", '{"hooks": []}', "unexpected kind of value in `hooks`"),
        ("claude", ".claude.json", "[]", "does not hold a JSON object"),
        ("cursor", ".cursor/mcp.json", '{"mcpServers": {"harvest": {"url": "x"}}}', "which Harvest did not add"),
        ("codex", ".codex/config.toml", "model = ", "is not valid TOML"),
        ("gemini", ".gemini/policies/harvest.toml", "# Mine", "was not written by Harvest"),
        ("claude", ".claude/settings.json", '{"permissions": {"allow": "*"}}', "in `permissions.allow`"),
        ("codex", ".codex/config.toml", "mcp_servers = {}", "sets `mcp_servers` inline"),
    ],
)
def test_a_file_that_cannot_be_edited_safely_stops_everything(box, agent, name, content, reason):
    path, before = box.put(name, content), files_under(box.user_home)
    error = box.harvest("connect", agent, "--yes", exit_code=1).stderr
    assert reason in error and str(path) in error
    assert files_under(box.user_home) == before


def test_a_read_only_file_is_not_replaced(box):
    box.put(".claude/settings.json", "{}").chmod(0o444)
    assert "read-only" in box.harvest("connect", "claude", "--yes", exit_code=1).stderr
    assert not (box.user_home / ".claude.json").exists()


def test_it_shows_the_change_and_the_lessons_and_waits_for_consent(box):
    project = repository(box)
    seed(box.home, project, PNPM)
    shown = box.harvest("connect", "claude", "--project", project, "--dry-run").stdout
    assert PNPM in shown and '+    "UserPromptSubmit": [' in shown
    assert "Add --yes" in box.harvest("connect", "claude", exit_code=1).stderr
    assert files_under(box.user_home) == {}


def test_moved_settings_folders_are_used_and_found_again(box, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("CLAUDE_CONFIG_DIR", str(box.user_home / "a"))
        patch.setenv("CODEX_HOME", str(box.user_home / "b"))
        box.harvest("connect", "claude", "--yes")
        box.harvest("connect", "codex", "--yes")
    written = {name for name in files_under(box.user_home) if "skills" not in name} - {".agents"}
    assert written == {"a", "a/.claude.json", "a/settings.json", "b", "b/config.toml", "b/hooks.json"}
    box.harvest("uninstall", "--yes")
    assert files_under(box.user_home) == {}


def test_the_registered_hook_needs_no_path_and_ignores_the_projects_python_files(box):
    project = repository(box)
    seed(box.home, project, PNPM)
    (project / "click.py").write_text("raise SystemExit(2)")
    box.harvest("connect", "claude", "--yes")
    [handler] = read(box, ".claude/settings.json")["hooks"]["SessionStart"][0]["hooks"]
    done = subprocess.run(
        ["/bin/sh", "-c", handler["command"]],
        input=json.dumps({"session_id": "s", "cwd": str(project)}),
        env={"HOME": str(box.user_home), "PATH": "", "PYTHONPATH": str(project)},
        cwd=project,
        capture_output=True,
        text=True,
        check=True,
    )
    assert PNPM in json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]


def test_reconnecting_after_a_move_renews_the_guards_hook_too_and_disconnecting_removes_it(box, monkeypatch):
    box.put(".claude/settings.json", SETTINGS)
    before = files_under(box.user_home)
    box.harvest("connect", "claude", "--yes")
    assert "hook guard" not in str(read(box, ".claude/settings.json"))
    box.harvest("guard", *seed(box.home, None, "Use pnpm, never npm."), "--yes")
    monkeypatch.setattr("sys.executable", "/moved/bin/python")
    box.harvest("connect", "claude", "--yes")
    guard, _ = read(box, ".claude/settings.json")["hooks"]["PreToolUse"]
    assert guard["matcher"] == "Bash" and "/moved/bin/python" in guard["hooks"][0]["command"]
    box.harvest("disconnect", "claude")
    assert files_under(box.user_home) == before


def test_a_new_store_can_still_disconnect(box):
    box.put(".codex/config.toml", "# Mine\n")
    box.harvest("connect", "codex", "--yes")
    shutil.rmtree(box.home.root)
    box.harvest("uninstall", "--yes")
    assert (box.user_home / ".codex/config.toml").read_text() == "# Mine\n"


@pytest.mark.parametrize(
    ("command", "left"),
    [
        ("harvest statusline", {}),
        ("/opt/bin/harvest statusline 'my line --short'", {"statusLine": {"command": "my line --short"}}),
        ("mine statusline", {"statusLine": {"command": "mine statusline"}}),
    ],
)
def test_uninstall_gives_the_status_line_back(box, command, left):
    box.put(".claude/settings.json", json.dumps({"statusLine": {"command": command}}))
    box.harvest("uninstall", "--yes")
    assert read(box, ".claude/settings.json") == left


def test_uninstall_goes_on_past_a_broken_file_and_says_so(box):
    box.harvest("connect", "codex", "--yes")
    box.harvest("connect", "cursor", "--yes")
    box.put(".codex/config.toml", "[broken")
    assert "is not valid TOML" in box.harvest("uninstall", "--yes", exit_code=1).stderr
    assert files_under(box.user_home)[".codex/config.toml"] == b"[broken" and not (box.user_home / ".cursor").exists()


def test_rule_files_come_and_go_with_their_agent_and_uninstall_takes_the_rest(box):
    project = repository(box)
    (project / "AGENTS.md").write_text("# Orchard\n")
    seed(box.home, project, PNPM)
    before = files_under(project)
    assert "connect cursor --rules" in box.harvest("connect", "cursor", "--project", project, "--yes").stderr
    for agent in ("codex", "cursor"):
        box.harvest("connect", agent, "--project", project, "--rules", "--yes")
    box.harvest("export", "skill", "--project", project)
    assert PNPM in (project / "AGENTS.md").read_text()
    box.harvest("disconnect", "codex")
    assert (project / "AGENTS.md").read_text() == "# Orchard\n" and (project / ".cursor/rules/harvest.mdc").exists()
    box.harvest("uninstall", "--yes")
    assert (files_under(project), files_under(box.user_home)) == (before, {})
    assert "nothing" in box.harvest("uninstall").stdout


def test_without_a_name_it_connects_those_that_are_installed(box, monkeypatch):
    monkeypatch.setenv("PATH", str(box.user_home / "bin"))
    assert "No agent was found" in box.harvest("connect", "--yes", exit_code=1).stderr
    box.put(".codex/config.toml", "")
    box.put("bin/opencode", "").chmod(0o755)
    shown = box.harvest("connect", "--yes").stdout
    assert [name for name in AGENT_NAMES.values() if f"{name} is connected" in shown] == ["Codex", "OpenCode"]
    assert "until you trust them" in shown and "got no hooks" in shown
    assert not (box.user_home / ".config/opencode/plugins").exists()


def test_only_the_reading_tools_are_allowed_and_the_users_own_rule_stays(box):
    own = {"permissions": {"allow": ["mcp__harvest__why"]}}
    box.put(".claude/settings.json", json.dumps(own))
    box.harvest("connect", "claude", "--yes")
    allowed = read(box, ".claude/settings.json")["permissions"]["allow"]
    assert "mcp__harvest__recall" in allowed and "mcp__harvest__propose_lesson" not in allowed
    skill = (box.user_home / ".claude/skills/harvest-read/SKILL.md").read_text()
    assert (
        "allowed-tools: mcp__harvest__read_packet" in skill and "plugin" not in skill and "harvest:reader" not in skill
    )
    box.harvest("disconnect", "claude")
    assert read(box, ".claude/settings.json") == own


@pytest.mark.parametrize("order", [1, -1])
def test_what_agents_share_goes_with_the_last_of_them(box, order):
    project = repository(box)
    seed(box.home, project, PNPM)
    before, agents = files_under(project), ["codex", "copilot"]
    for agent in agents:
        box.harvest("connect", agent, "--project", project, "--rules", "--yes")
    box.harvest("guard", *seed(box.home, None, "Use pnpm, never npm."), "--yes")
    assert "hook guard copilot" in (box.user_home / ".copilot/hooks/harvest.json").read_text()
    first, last = agents[::order]
    skills = files_under(box.user_home / ".agents")
    box.harvest("disconnect", first)
    assert PNPM in (project / "AGENTS.md").read_text() and box.json("guard")
    assert files_under(box.user_home / ".agents") == skills
    box.harvest("disconnect", last)
    assert (files_under(project), files_under(box.user_home), box.json("guard")) == (before, {}, [])


def test_a_folder_goes_with_its_last_file_whichever_file_it_was_made_for(box):
    project = repository(box)
    seed(box.home, project, PNPM)
    seed(box.home, None, "Answer me in Dutch.")
    before = files_under(project)
    box.harvest("connect", "claude", "--project", project, "--rules", "--yes")
    box.harvest("export", "skill", "--project", project)
    box.harvest("export", "rules", "--user")
    assert PNPM in (project / ".agents/skills/project-lessons/SKILL.md").read_text()
    box.harvest("uninstall", "--yes")
    assert (files_under(project), files_under(box.user_home)) == (before, {})


def test_the_marketplace_holds_a_plug_in_with_the_hooks_of_connect():
    root = Path(connect.__file__).parents[3]
    [listed] = json.loads((root / ".claude-plugin/marketplace.json").read_text())["plugins"]
    events = json.loads((root / listed["source"] / "hooks/hooks.json").read_text())["hooks"]
    assert [(event, group) for event, groups in events.items() for group in groups] == [
        (wire.event, wire.group(f"harvest hook {wire.hook} plugin 2>/dev/null || true", "plugin"))
        for wire in CLAUDE_FORMAT
    ]


def test_a_skill_in_linked_folders_stays_until_its_last_agent_goes(box):
    box.put(".agents/skills/mine/SKILL.md", "Mine.")
    box.put(".claude/settings.json", "{}")
    (box.user_home / ".claude/skills").symlink_to(box.user_home / ".agents/skills")
    before = files_under(box.user_home)
    for agent in ("claude", "codex"):
        box.harvest("connect", agent, "--yes")
    box.harvest("disconnect", "claude")
    assert (box.user_home / ".agents/skills/harvest-read/SKILL.md").exists()
    box.harvest("disconnect", "codex")
    assert files_under(box.user_home) == before


def test_permission_rules_that_the_user_wrote_stay_whether_or_not_it_was_connected(box):
    rules = [f"mcp__harvest__{tool}" for tool in read_only_tools()]
    mine = json.dumps({"permissions": {"allow": rules}, "hooks": {wire.event: [] for wire in CLAUDE_FORMAT}})
    settings = box.put(".claude/settings.json", mine)
    assert "was not connected" in box.harvest("disconnect", "claude").stdout
    box.harvest("connect", "claude", "--yes")
    box.harvest("disconnect", "claude")
    assert settings.read_text() == mine


def test_turning_mining_on_names_the_agents_that_still_lack_the_hook(box):
    box.harvest("connect", "codex", "--yes")
    assert "harvest connect codex" in box.harvest("connect", "claude", "--mine", "--yes").stderr
    box.harvest("connect", "codex", "--yes")
    assert "harvest connect codex" not in box.harvest("connect", "claude", "--mine", "--yes").stderr


@pytest.mark.skipif(not shutil.which("node"), reason="OpenCode's plug-in is JavaScript, and Node is not installed.")
def test_opencodes_plug_in_adds_no_second_system_message_and_can_pause_an_edit(box):
    project = repository(box)
    box.harvest("pin", *seed(box.home, project, PNPM))
    seed(box.home, project, "Never edit files under src/gen/ by hand.")
    box.harvest("config", "set", "delivery.session_tokens", 12)
    box.harvest("config", "set", "delivery.pause_for_lessons", "true")
    box.put(".config/opencode/node_modules/@opencode-ai/plugin/package.json", "{}")
    box.harvest("connect", "opencode", "--yes")
    # A busy machine must not make the hook time out.
    script = (box.user_home / ".config/opencode/plugins/harvest.js").read_text().replace("HARVEST.timeout", "0")
    script += """
        const hooks = await Harvest({ directory: process.cwd() }), system = ["You are OpenCode."]
        await hooks["experimental.chat.system.transform"]({ sessionID: "s" }, { system })
        const edit = hooks["tool.execute.before"]({ tool: "edit", sessionID: "s" }, { args: { filePath: "src/gen/a" } })
        console.log(JSON.stringify([system, await edit.catch((error) => error.message)]))
    """
    node = ["node", "--input-type=module"]
    [system], refusal = json.loads(subprocess.check_output(node, input=script.encode(), cwd=project))
    assert system.startswith("You are OpenCode.") and PNPM in system and "src/gen/" in refusal


def test_a_lesson_that_the_instructions_say_is_not_listed_as_delivered(box):
    project = repository(box)
    seed(box.home, project, PNPM, "Tag every release.")
    (project / "CLAUDE.md").write_text(f"- {PNPM}\n")
    shown = box.harvest("connect", "claude", "--project", project, "--dry-run").stdout
    assert "Tag every release." in shown and PNPM not in shown
    assert "Already in the agent's instruction files: 1 lesson." in shown
