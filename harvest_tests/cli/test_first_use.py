"""The two commands that people start with."""

import io
import json
import re
from pathlib import Path

from harvest_assets.store.home import Home
from harvest_tests.support.sessions import PROJECT, Session

RULE = "From now on, always run the formatter before you commit."


def undated(line):
    """The sample always ends yesterday, and ids follow from its dates."""
    return re.sub(r"\d{4}-\d\d-\d\d|\b[0-9a-f]{12}\b", "", line).strip()


def test_the_demo_prints_what_the_readme_shows_and_touches_nothing_else(box):
    box.save(Session("mine").says("My own private words."))
    before = sorted(box.root.rglob("*"))
    printed = box.harvest("demo", "--folder", box.root / "demo").stdout

    assert "This is a sample" in printed and "private" not in printed
    assert re.findall(r"\d/\d ([A-Z]+)", printed) == ["OUTDATED", "IGNORED", "MISSING", "MISSING"]
    assert re.search(r"WORKING: .*10\.0\.2\.2", printed) and "IGNORED:" not in printed
    for name in ("README.md", "docs/guide.md"):
        page = (Path(__file__).parents[2] / name).read_text("utf-8")
        quoted = [line for block in re.findall(r"```text\n(.*?)```", page, re.DOTALL) for line in block.splitlines()]
        assert len(quoted) > 15 and set(map(undated, quoted)) <= set(map(undated, printed.splitlines())), name
    assert [path for path in sorted(box.root.rglob("*")) if "demo" not in path.relative_to(box.root).parts] == before

    assert "holds other files" in box.harvest("demo", "--folder", box.user_home, exit_code=1).stderr
    box.home = Home(box.root / "demo/store")
    assert "registry token has expired" in box.harvest("digest").stdout
    assert box.sql("from skipped_records") == []


class Typed(io.BytesIO):
    def isatty(self):
        return True


def test_setup_does_only_what_was_said_yes_to_and_uninstall_undoes_it(box):
    for session in (Session("a").says(RULE), Session("b").says("Hi."), Session("other", "/srv/client").says("Hush.")):
        box.save(session)
    assert "setup --yes" in box.harvest("setup", exit_code=1).stderr

    # A wrong number, a project, a model and its cap, and Claude Code with mining at a session's end.
    answers = ["7", "1", "anthropic", "0.5", "y", "y", "y"]
    printed = box.harvest("setup", input=Typed("\n".join([*answers, ""]).encode())).output

    assert "7 is not the number" in printed and "with claude-haiku" in printed and "Calls wait" in printed
    assert "with a timer" not in printed and box.json("config", "get", "delivery.mine_at_session_end") is True
    assert box.column("select distinct project from sessions") == [PROJECT]
    assert (box.json("config", "get", "extractor"), box.json("config", "get", "budget.daily_usd")) == ("anthropic", 0.5)
    assert "harvest" in json.loads((box.user_home / ".claude.json").read_text())["mcpServers"]
    box.harvest("uninstall", "--yes")
    assert {path.suffix for path in box.user_home.rglob("*") if path.is_file()} == {".jsonl"}


def test_setup_with_yes_spends_and_installs_nothing(box):
    box.save(Session("a").says(RULE))
    assert f"$ harvest audit --project {PROJECT}" in box.harvest("setup", "--yes").stdout
    assert box.column("select text from learnings") == [RULE]
    assert box.json("config", "get", "extractor") == "local"
    assert [path.name for path in box.user_home.iterdir()] == [".claude"]
