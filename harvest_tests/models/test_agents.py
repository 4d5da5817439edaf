"""The subscription extractors, against stand-ins that follow the agents' documented flags and output."""

import json
import sys
import time
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from harvest_assets.models.budget import too_full
from harvest_assets.models.claude_gauge import _windows
from harvest_assets.models.gateway import ask
from harvest_assets.models.protocol import Window
from harvest_tests.support.sessions import PROJECT, Session, days_ago
from harvest_tests.support.terminal import Terminal

STAND_IN = """#!{python}
import argparse, json, os, sys
from pathlib import Path

if sys.argv[1:] == ["debug", "models"]:
    sys.exit(print(json.dumps({{"models": [{{"slug": "gpt-6-luna", "tool_mode": "code_mode_only"}}]}})))
parser = argparse.ArgumentParser(allow_abbrev=False)
for flag in {switches}:
    parser.add_argument(flag, action="store_true")
for flag in {options}:
    parser.add_argument(flag, action="append")
arguments, rest = parser.parse_known_args()
if rest != {positional}:
    sys.exit("error: unknown option")
call = vars(arguments) | {{"stdin": sys.stdin.read(), "cwd": os.getcwd(), "environment": list(os.environ)}}
schema = call["json_schema"][0] if "json_schema" in call else Path(call["output_schema"][0]).read_text()
call["schema"] = json.loads(schema)
if codex_home := os.environ.get("CODEX_HOME"):
    call["home"] = {{file.name: file.read_text() for file in Path(codex_home).iterdir() if file.exists()}}
with Path(__file__).with_name("calls").open("a") as calls:
    print(json.dumps(call), file=calls)
print(Path(__file__).with_name("output").read_text())
"""
GRAMMARS = {
    "claude": {
        "switches": ["-p", "--strict-mcp-config", "--disable-slash-commands", "--no-session-persistence"],
        "options": [
            "--output-format",
            "--tools",
            "--setting-sources",
            "--effort",
            "--model",
            "--system-prompt",
            "--json-schema",
        ],
        "positional": [],
    },
    "codex": {
        "switches": ["--json", "--ephemeral", "--ignore-user-config", "--skip-git-repo-check"],
        "options": ["--sandbox", "-c", "--model", "--output-schema"],
        "positional": ["exec", "-"],
    },
}
HOUR, DAY = 3600, 86400


class Colour(BaseModel):
    name: str


class Agent:
    def __init__(self, box, monkeypatch, program):
        self.box, self.program, self.folder = box, program, box.root / "bin"
        self.folder.mkdir()
        (self.folder / program).write_text(STAND_IN.format(python=sys.executable, **GRAMMARS[program]))
        (self.folder / program).chmod(0o755)
        (self.folder / "calls").touch()
        monkeypatch.setenv("PATH", str(self.folder))  # The real agents are out of reach.
        for key, value in {"budget.daily_calls": 9, "models.seconds_apart": 0, "models.backoff_seconds": 0}.items():
            box.harvest("config", "set", key, value)
        box.harvest("config", "set", "extractor", f"{program}-cli")
        self.answers({"name": "teal"})

    def prints(self, *events):
        (self.folder / "output").write_text("\n".join(map(json.dumps, events)))

    def answers(self, answer):
        usage = {"input_tokens": 900, "output_tokens": 40}
        if self.program == "claude":
            self.prints({"type": "result", "subtype": "success", "structured_output": answer, "usage": usage})
        else:
            item = {"type": "item.completed", "item": {"type": "agent_message", "text": json.dumps(answer)}}
            self.prints({"type": "thread.started"}, item, {"type": "turn.completed", "usage": usage})

    def fails(self, words):
        if self.program == "claude":
            self.prints({"type": "result", "subtype": "success", "is_error": True, "result": words})
        else:
            self.prints({"type": "turn.failed", "error": {"message": words}})

    def shows(self, five_hour, week):
        """Percentages used, with half of the week gone."""
        resets = (int(time.time()) + HOUR, int(time.time() + 3.5 * DAY))
        if self.program == "claude":
            names = ("five_hour", "seven_day")
            limits = {
                n: {"used_percentage": u, "resets_at": r}
                for n, u, r in zip(names, (five_hour, week), resets, strict=True)
            }
            return self.box.harvest("statusline", input=json.dumps({"cwd": "/private", "rate_limits": limits}))
        windows = zip(("primary", "secondary"), (five_hour, week), (300, 10080), resets, strict=True)
        limits = {n: {"used_percent": u, "window_minutes": m, "resets_at": r} for n, u, m, r in windows}
        event = {"timestamp": "2026-01-01T10:00:00Z", "payload": {"type": "token_count", "rate_limits": limits}}
        return self.box.put(".codex/sessions/2026/01/01/rollout-a.jsonl", json.dumps(event) + '\n{"torn')

    @property
    def calls(self):
        return [json.loads(line) for line in (self.folder / "calls").read_text().splitlines()]

    def ask(self, question="Which?", **options):
        return ask(self.box.home, "test", None, "Name a colour.", question, Colour, **options)


@pytest.fixture(params=GRAMMARS)
def agent(request, box, monkeypatch):
    return Agent(box, monkeypatch, request.param)


def test_the_agent_runs_without_tools_or_keys_and_within_its_daily_calls(box, agent, monkeypatch):
    keys = {"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "CODEX_API_KEY", "CLAUDE_CODE_USE_BEDROCK"}
    for name in keys:
        monkeypatch.setenv(name, "not-a-key")
    box.harvest("config", "set", "budget.daily_calls", 1)
    box.put(".codex/AGENTS.md", "My other client is Initech.")
    box.put(".codex/auth.json", "logged in")
    assert agent.ask() == Colour(name="teal")
    assert "1 of 1 calls" in agent.ask("Another?").reason
    (call,) = agent.calls
    assert not keys & set(call["environment"])
    assert "Which?" in call["stdin"] and call["schema"]["required"] == ["name"]
    if agent.program == "claude":
        assert call["tools"] == call["setting_sources"] == [""] and call["strict_mcp_config"]
        assert "CLAUDE_CODE_DISABLE_ATTACHMENTS" in call["environment"]
        assert call["effort"] == ["low"] and not call["cwd"].startswith(str(box.root))
    else:
        assert call["home"]["auth.json"] == "logged in" and "AGENTS.md" not in call["home"]
        assert json.loads(call["home"]["model_catalog_json"])["models"][0]["tool_mode"] is None
        assert "features.shell_tool=false" in call["c"] and call["sandbox"] == ["read-only"]
        assert "include_environment_context=false" in call["c"]
    assert [(row["calls"], row["input_tokens"], row["usd"]) for row in box.json("spend")] == [(1, 900, 0)]


def test_the_agents_complaints_are_told_apart(agent):
    told = {
        "You've hit your usage limit.": "provider's limit",
        "Not logged in. Please run /login": "login was refused",
        "stream disconnected": "cannot be reached",
    }
    for complaint, reason in told.items():
        agent.fails(complaint)
        assert reason in agent.ask(complaint).reason
    (agent.folder / agent.program).unlink()
    assert "not on the PATH" in agent.ask().reason


def test_unattended_calls_heed_the_gauge(agent):
    assert agent.ask("No gauge?", unattended=True).name == "teal"
    for five_hour, week, reason in [(40, 10, "five-hour"), (5, 70, "limit for Harvest is 70%"), (5, 55, "week gone")]:
        agent.shows(five_hour, week)
        assert reason in agent.ask(unattended=True).reason
    assert agent.ask("Attended?").name == "teal"
    agent.shows(39, 45)
    assert agent.ask(unattended=True).name == "teal"


def test_a_gauge_that_cannot_be_read_means_wait(agent):
    agent.shows("most", "some")
    assert "gauge cannot be read" in agent.ask(unattended=True).reason


def test_status_says_why_and_the_agents_own_session_is_never_mined(box, monkeypatch):
    agent = Agent(box, monkeypatch, "claude")
    agent.answers({"rules": []})
    assert agent.shows(80, 10).stdout == "5h 80% · week 10%\n"
    box.harvest("statusline", input='{"session_id": "just started"}')
    work = Session("work", start=days_ago(35)).says("Fix the build.")
    box.save(work)
    box.save(Session("ours", str(box.home.model_calls)).says("<transcript>"))
    box.harvest("track", "--all")
    box.harvest("daemon", "once")
    assert "80% of the five-hour quota" in box.harvest("status").stdout and not agent.calls
    box.harvest("run")
    assert len(agent.calls) == 1 and box.column("select session_id from sessions") == [work.id]
    assert not box.files_holding("/private")


def test_the_status_line_hands_its_input_to_the_users_own_command(box):
    process = box.spawn("statusline", "tr a-z A-Z", stdin=-1)
    assert process.communicate("not json") == ("NOT JSON", "")
    box.harvest("statusline", "--off")
    assert not list(box.home.root.glob("*quota*"))


@given(st.floats(0, 100), st.sampled_from([300, 10080]), st.integers(0, 10**6))
def test_a_window_that_has_reset_holds_nothing_back(used, minutes, seconds_ago):
    moment = datetime(2026, 1, 1, tzinfo=UTC)
    assert too_full([Window(used, minutes, moment - timedelta(seconds=seconds_ago))], moment) is None


@given(st.none() | st.text() | st.floats() | st.integers(), st.none() | st.floats() | st.integers())
def test_any_status_line_gives_a_sound_reading_or_none(used, resets_at):
    status = json.dumps({"rate_limits": {"five_hour": {"used_percentage": used, "resets_at": resets_at}}})
    assert [window.used_percent for window in _windows(status.encode())] in ([], [pytest.approx(used)])


def test_the_audit_offers_an_installed_agent_and_else_names_the_best_route(box, monkeypatch):
    agent = Agent(box, monkeypatch, "claude")
    box.harvest("config", "unset", "extractor")
    agent.answers({"rules": []})
    assert "Best is your own agent" in box.ingest(Session("work", start=days_ago(35)).says("Fix the build.")).stdout
    assert "Best is your own agent" in box.harvest("audit", "--project", PROJECT).stdout and not agent.calls
    with Terminal(box, "audit", "--project", PROJECT) as terminal:
        assert "1 tracked project in 1 call" in terminal.type("Send them?", "y")
        terminal.read_until("has read 1 packet")
    assert len(agent.calls) == 1 and "Best is" not in box.harvest("audit", "--project", PROJECT).stdout
