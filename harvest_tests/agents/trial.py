"""What reaches the models of the real agents. `python -m harvest_tests.agents` installs them and runs this."""

import json
import subprocess
import threading
import time
from pathlib import Path

import pytest

from harvest_tests.agents.drivers import COMMANDS, Desk, delegate, recall, shell, write
from harvest_tests.agents.model import Model
from harvest_tests.support.promoted import seed

# Each lesson has a word of its own. The budget holds only the first.
OPENING = "Deploy only through the ZEBRA pipeline."
ON_PROMPT = "Invoices round to whole cents, WALRUS."
ON_COMMAND = "Before `git tag release`, ask the OTTER team."
ON_EDIT = "When you edit db/, tell the HERON team."
ON_FAILURE = "Use `./lint.sh`, not `lintall`: see LEMUR."
ON_REQUEST = "Thumbnails are cached by the GECKO service."
GUARDED = "Use `rmdir`, never `unlink`."
REPOSITORY = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def desk(shared_box):
    box, project = shared_box, shared_box.user_home / "shop"
    subprocess.run(["git", "init", "-q", project], check=True)
    (project / "db").mkdir()
    (project / "keep.txt").touch()
    box.harvest("track", project)
    box.harvest("pin", *seed(box.home, project, OPENING))
    seed(box.home, project, ON_PROMPT, ON_COMMAND, ON_EDIT, ON_REQUEST)
    seed(box.home, project, ON_FAILURE, kind="fix")
    box.harvest("config", "set", "delivery.session_tokens", 12)
    with Model() as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        desk = Desk(box, project, model)
        for agent in COMMANDS:
            box.harvest("connect", agent, "--yes")
        box.harvest("guard", *seed(box.home, project, GUARDED), "--yes")
        yield desk
        model.shutdown()


def assert_each_arrives_on_time(desk, agent, *then):
    """Returns the requests that follow."""
    script = [shell(agent, "git tag release"), write(agent, desk.project / "db" / f"{time.time_ns()}.sql")]
    script += [shell(agent, "lintall"), shell(agent, "unlink keep.txt"), *then]
    sent = desk.ask(agent, "round the invoices", *script)
    words = ("ZEBRA", "WALRUS", "OTTER", "HERON", "LEMUR", "The user set this rule")
    first_seen = [next((number for number, request in enumerate(sent) if word in request), None) for word in words]
    assert first_seen == [0, 0, 1, 2, 3, 4]
    assert [sent[4].count(word) for word in words[:4]] == [1] * 4
    assert "Not shown" in sent[0] and "GECKO" not in sent[4] and (desk.project / "keep.txt").exists()
    return sent[5:]


@pytest.mark.parametrize("agent", COMMANDS)
def test_each_lesson_arrives_at_its_moment(desk, agent):
    has_subagents = agent in ("claude", "copilot", "opencode")
    script = [recall(agent, "thumbnails"), *([delegate(agent, "Tidy up")] if has_subagents else [])]
    asked, *delegated = assert_each_arrives_on_time(desk, agent, *script)
    assert "GECKO" in asked
    if has_subagents:
        assert "round the invoices" not in delegated[0] and delegated[0].count("ZEBRA") == 1


@pytest.mark.parametrize("agent", ["claude", "copilot"])
def test_the_rulebook_outlasts_compaction(desk, agent):
    desk.ask(agent, "hello")
    desk.ask(agent, "/compact", "<summary>We talked.</summary>", options=["--continue"])
    [sent] = desk.ask(agent, "go on", options=["--continue"])
    assert "We talked" in sent and sent.count("ZEBRA") == 1


def test_the_rulebook_outlasts_codexs_compaction_in_the_middle_of_a_task(desk):
    script = [shell("codex", "true"), "We talked."]
    *_, sent = desk.ask("codex", "hello", *script, options=["-c", "model_auto_compact_token_limit=100"])
    assert "We talked" in sent and sent.count("ZEBRA") == 1


def test_after_geminis_compaction_the_next_prompt_or_action_brings_the_rulebook(desk):
    # It compacts only between prompts, and a headless run gets a second one only from a hook that refuses to stop.
    once = """test -e asked || { touch asked; echo '{"decision": "deny", "reason": "Go on."}'; }"""
    hooks = {"AfterAgent": [{"hooks": [{"type": "command", "command": once}]}]}
    (settings := desk.project / ".gemini/settings.json").parent.mkdir()
    settings.write_text(json.dumps({"model": {"compressionThreshold": 0.002}, "hooks": hooks}))
    sent = desk.ask("gemini", "hello", shell("gemini", "seq 2000"), "Counted.", shell("gemini", "true"))
    settings.unlink()
    assert "We talked" in sent[-1] and sent[-1].count("ZEBRA") == 1


@pytest.mark.parametrize("agent", ["claude", "codex", "copilot"])
def test_the_plug_in_does_the_same_and_nothing_comes_twice(desk, agent):
    desk.run(agent, "plugin", "marketplace", "add", REPOSITORY)
    desk.run(agent, "plugin", "add" if agent == "codex" else "install", "harvest@harvest")
    assert_each_arrives_on_time(desk, agent)
    desk.box.harvest("disconnect", agent)
    opening, asked = desk.ask(agent, "hello", recall(agent, "thumbnails", by_plug_in=True))
    assert "ZEBRA" in opening and "GECKO" in asked


def test_the_end_of_a_session_mines_it_and_nothing_delivered_is_read_as_typed(desk):
    desk.box.harvest("connect", "gemini", "--mine", "--yes")
    desk.ask("gemini", "the last words")
    for _ in range(600):
        if desk.box.home.lineage.exists() and desk.box.sql("from turns where text = 'the last words'"):
            break
        time.sleep(0.5)
    typed = desk.box.column("select text from turns where speaker = 'human'")
    assert "the last words" in typed and not [text for text in typed if "ZEBRA" in text or "WALRUS" in text]
    stopped = "select s.agent from sessions s join tool_calls using (session_id) where outcome = 'prevented'"
    assert set(desk.box.column(stopped)) == set(COMMANDS)
