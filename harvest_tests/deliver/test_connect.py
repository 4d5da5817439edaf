"""`connect`, `disconnect` and `uninstall`, on settings as people keep them."""

import json
import shutil
import subprocess
import tomllib

import pytest

from harvest_assets.deliver.editing.json_text import parse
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
    },
}


def read(box, name):
    return parse((box.user_home / name).read_text("utf-8-sig"))


@pytest.mark.parametrize("files", HOMES.values(), ids=HOMES)
def test_connecting_twice_adds_one_entry_and_disconnecting_restores_every_byte(box, files):
    for name, content in files.items():
        box.put(name, content)
    before = files_under(box.user_home)
    for agent in ("claude", "codex", "cursor"):
        assert "harvest_assets" in box.harvest("connect", agent, "--yes").stdout
        connected = files_under(box.user_home)
        box.harvest("connect", agent)
        assert files_under(box.user_home) == connected
    codex = tomllib.loads((box.user_home / ".codex/config.toml").read_text())["mcp_servers"]
    for servers in (codex, read(box, ".claude.json")["mcpServers"], read(box, ".cursor/mcp.json")["mcpServers"]):
        assert servers["harvest"]["env"] == {"HARVEST_HOME": str(box.home.root)}
    assert "hook prompt" in read(box, ".claude/settings.json")["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]
    for agent in ("claude", "codex", "cursor"):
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
    assert set(files_under(box.user_home)) == {"a", "a/.claude.json", "a/settings.json", "b", "b/config.toml"}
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
    assert "PreToolUse" not in read(box, ".claude/settings.json")["hooks"]
    box.harvest("guard", *seed(box.home, None, "Use pnpm, never npm."), "--yes")
    monkeypatch.setattr("sys.executable", "/moved/bin/python")
    box.harvest("connect", "claude", "--yes")
    [guard] = read(box, ".claude/settings.json")["hooks"]["PreToolUse"]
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
    assert files_under(box.user_home) == {".codex": False, ".codex/config.toml": b"[broken"}


def test_rule_files_come_and_go_with_their_agent_and_uninstall_takes_the_rest(box):
    project = repository(box)
    (project / "AGENTS.md").write_text("# Orchard\n")
    seed(box.home, project, PNPM)
    before = files_under(project)
    assert "export rules --to AGENTS.md" in box.harvest("connect", "codex", "--project", project, "--yes").stderr
    for agent in ("codex", "cursor"):
        box.harvest("connect", agent, "--project", project, "--rules", "--yes")
    box.harvest("export", "skill", "--project", project)
    assert PNPM in (project / "AGENTS.md").read_text()
    box.harvest("disconnect", "codex")
    assert (project / "AGENTS.md").read_text() == "# Orchard\n" and (project / ".cursor/rules/harvest.mdc").exists()
    box.harvest("uninstall", "--yes")
    assert (files_under(project), files_under(box.user_home)) == (before, {})
    assert "nothing" in box.harvest("uninstall").stdout
