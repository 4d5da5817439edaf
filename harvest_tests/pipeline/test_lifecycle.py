"""A marker is planted in all that Harvest keeps. Forgetting, and a new pattern of redaction, must reach it all."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from harvest_assets.models.gateway import ask
from harvest_assets.pipeline.unattended import record_run
from harvest_assets.reading import headless
from harvest_assets.reading.by_agent import offer
from harvest_assets.reading.packets.answers import Answer
from harvest_tests.support.messages_server import MessagesServer, user_text
from harvest_tests.support.packets import rule
from harvest_tests.support.research import one_pass
from harvest_tests.support.sessions import Session, days_ago

MARKER = "zanzibar"  # In lower case and its own stem, as the full-text indexes keep it.
TRACE = MARKER[1:]  # They store a word without the letters that it shares with the one before.
STAYS = "From now on, always run the formatter before you commit."
DAY = days_ago(2)
IN_TABLES = {
    *("members", "learnings", "decisions", "model_rules", "model_cache", "packets"),
    *("research_targets", "briefs", "brief_statements", "recall_words", "exported_files", "state"),
}
IN_STORE = {"lake", "harvest.duckdb", "ledger.sqlite", "digests", "dagster", "daemon.log", "search.sqlite"}
IN_PROJECT = {".claude", "vault", "lessons.json"}


def answer(request):
    asked = user_text(request)
    name = MARKER if MARKER in asked else "that"  # A model knows only what it was sent.
    if "missing-command" in asked:
        words = {"cause": f"The {name} host lacks it.", "next_step": "Mend the PATH.", "evidence": [1]}
        return {"findings": [{"slug": "missing-command-jq"} | words]}
    return {"rules": rule(asked, "shares the bucket", f"Deleting in {name} deletes live files.")}


@pytest.fixture(scope="module")
def planted_once(shared_box, tmp_path_factory):
    box = shared_box
    box.project = project = box.put("orchard/README.md", "# Orchard\n").parent
    box.marked = marked = Session("marked", str(project), DAY).says("What is the frost gate?")
    marked.replies(f"A frost gate is a check that holds a release back until `{MARKER}` agrees.")
    marked.says(f"From now on, always bill the {MARKER} account, never the main one.").replies("I will.")
    marked.says(f"Careful, {MARKER} shares the bucket with prod.")
    for _ in range(3):
        marked.runs(f"jq . {MARKER}.json", f"{MARKER}.sh: line 1: jq: command not found", exit_code=127)
    with pytest.MonkeyPatch.context() as monkeypatch, MessagesServer(monkeypatch) as box.server:
        box.server.answer = answer
        box.server.choose(box)
        box.ingest(marked, Session("other", str(project), DAY).says(STAYS))
        [lesson] = box.column("select learning_id from learnings where text like '%bill the%'")
        box.harvest("edit", lesson, f"Bill {MARKER} only.")
        box.harvest("edit", lesson, f"Bill only {MARKER}.", "--reason", f"{MARKER} pays")
        box.harvest("promote", lesson)
        box.harvest("route", "missing-command-jq", "--as", "issue")
        box.harvest("research", "add", "frost gate")
        one_pass(box)
        event = {"session_id": marked.id, "cwd": str(project), "prompt": f"Whom do I bill for {MARKER}?"}
        assert MARKER in box.harvest("hook", "prompt", input=json.dumps(event)).stdout
        box.harvest("export", "rules", "--project", project)
        box.harvest("export", "vault", project / "vault")
        box.harvest("export", "json", project / "lessons.json")
        box.save(marked.says(f"Look at the {MARKER} ticket."))
        fail_a_run(box, monkeypatch)
        offer(box.home, str(project))
        assert (IN_TABLES - tables(box), IN_STORE - inside(box), IN_PROJECT - outside(box)) == (set(), set(), set())
        box.copy = shutil.copytree(box.root, tmp_path_factory.mktemp("planted") / "copy")
        yield box


@pytest.fixture
def planted(planted_once):
    """As it was once planted. In the same place, since the store holds absolute paths."""
    shutil.rmtree(planted_once.root)
    shutil.copytree(planted_once.copy, planted_once.root)
    return planted_once


def fail_a_run(box, monkeypatch):
    """Before the model has read, so that a line is left for an agent."""

    def failing(*_):
        raise ValueError(f"cannot read {MARKER}")

    with monkeypatch.context() as patch, pytest.raises(ValueError, match="cannot read") as error:
        patch.setattr(headless, "read_with_model", failing)
        box.harvest("backfill")
    record_run(box.home, "harvest", str(error.value))


def outside(box):
    files = (path for path in box.project.rglob("*") if path.is_file())
    return {path.relative_to(box.project).parts[0] for path in files if TRACE in f"{path} {path.read_text()}"}


def inside(box):
    return {path.relative_to(box.home.root).parts[0] for path in box.files_holding(TRACE)}


def tables(box, text=TRACE):
    with closing(sqlite3.connect(box.home.ledger)) as ledger:
        names = [name for (name,) in ledger.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {name for name in names if text in str(ledger.execute(f"SELECT * FROM {name}").fetchall())}


def test_forgetting_a_session_reaches_every_feature(planted):
    box = planted
    assert "deliveries" in tables(box, box.marked.id)
    box.harvest("forget", "--session", box.marked.id, "--yes")
    assert (tables(box), inside(box), outside(box)) == (set(), set(), set())
    assert tables(box, box.marked.id) <= {"forgotten_sessions", "files"}  # So that it is not read again.
    assert box.column("select text from turns") == [STAYS] and box.json("search", "--sessions", "formatter")


def test_a_new_pattern_reaches_every_feature_and_nothing_leaves_before(planted):
    box, kept = planted, "select learning_id, status from learnings union all select turn_id, '' from turns"
    before, sent = box.sql(f"{kept} order by all"), len(box.server.requests)
    box.save(Session("later", str(box.project), DAY).says("Hello."))
    box.harvest("config", "set", "redaction.patterns", "(?i)zanzi[b]ar")
    assert "not yet redacted" in box.harvest("status").stdout
    assert "not yet redacted" in ask(box.home, "digest", None, "Answer.", MARKER, Answer).reason
    assert "not yet redacted" in box.harvest("export", "json", box.project / "more.json", exit_code=1).stderr
    assert "No packet" in box.harvest("read", "--project", box.project, "--page", 2, exit_code=1).stderr
    assert len(box.server.requests) == sent

    box.harvest("run")
    assert (tables(box), inside(box), outside(box)) == (set(), set(), set())
    later = json.dumps(box.server.requests[sent:])
    assert "Bill only [REDACTED" in later and MARKER not in later
    assert [row for row in before if row not in box.sql(kept)] == []
