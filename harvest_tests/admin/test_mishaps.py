"""Kills, garbled values and short memory end in a clear message, and leave no private text behind."""

import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from unittest.mock import Mock

import pytest

from harvest_assets.admin.restore import restore
from harvest_assets.cli import running
from harvest_assets.models import hub
from harvest_assets.store import unfinished
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.ledger_check import find_damage
from harvest_tests.sources.archived import take_all_in
from harvest_tests.support.sessions import PROJECT, Session
from harvest_tests.support.small_history import RULE, archived_prompts

DIE_BEFORE_THE_SWAP = """
import os, pathlib, signal, sys
from harvest_assets.cli import main
replace = pathlib.Path.replace
def dying(draft, target):
    if not draft.is_relative_to(os.environ["HARVEST_HOME"]):
        os.kill(os.getpid(), signal.SIGKILL)
    return replace(draft, target)
pathlib.Path.replace = dying
main(sys.argv[1:])
"""


def cut_off(box, monkeypatch, *arguments):
    with monkeypatch.context() as patch:
        patch.setattr(running, "do_pending_work", Mock(side_effect=KeyboardInterrupt))
        box.harvest(*arguments, exit_code=1)


def test_a_forget_or_restore_that_was_cut_off_shows_nothing_wrong_and_can_be_finished(box, monkeypatch, caplog):
    box.ingest(private := Session("private").says("The merger."), Session("other").says("A header."))
    box.harvest("backup", backup := box.root / "backup.tar")
    assert box.json("search", "--sessions", "merger")
    cut_off(box, monkeypatch, "forget", "--session", private.id, "--yes")
    assert "`forget` was cut off" in box.harvest("search", "--sessions", "merger", exit_code=1).stderr
    assert len(list(box.home.archive_files())) == 1
    assert "`forget` was cut off" in box.harvest("sql", "from turns", exit_code=1).stderr
    assert "`forget` was cut off" in box.harvest("doctor", exit_code=1).stdout
    box.harvest("forget", "--session", private.id[:8], "--yes")
    assert not box.files_holding("merger")

    cut_off(box, monkeypatch, "restore", backup, "--replace")
    assert box.sql("from turns") == [] and "restore was cut off" in caplog.text
    box.harvest("run")
    assert box.column("select text from turns") == ["A header."]

    cut_off(box, monkeypatch, "forget", "--project", PROJECT, "--yes")
    box.harvest("forget", "--project", PROJECT, "--yes")
    assert box.column("select text from turns") == [] and not box.files_holding("A header.")


def test_forget_removes_what_a_killed_export_backup_or_connect_left(box):
    def hidden():
        return [path for path in box.root.rglob(".*.tmp") if box.home.root not in path.parents]

    box.ingest(session := Session("private").says(RULE))
    box.put(".claude/settings.json", "{}")
    box.harvest("export", "json", exported := box.root / "earlier.json")
    for command in (["export", "csv", "new.csv"], ["connect", "claude", "--yes"], ["backup", "."]):
        before = hidden()
        killed = subprocess.run([sys.executable, "-c", DIE_BEFORE_THE_SWAP, *command], cwd=box.root)
        assert killed.returncode == -signal.SIGKILL and len(hidden()) == 1 and hidden() != before
    exported.with_name(".earlier.json.0123abcd.tmp").write_text(RULE)  # As an earlier version left them.
    (foreign := box.root / ".notes.md.0123abcd.tmp").write_text("Another program's.")
    box.harvest("forget", "--session", session.id, "--yes")
    assert hidden() == [foreign]


def test_a_draft_that_is_being_written_is_spared(box):
    box.home.create()
    with unfinished.replacing_outside(target := box.root / "notes.md") as draft:
        draft.write_text("Whole.")
        unfinished.sweep_outside(box.home, [target])
    assert target.read_text() == "Whole."


@pytest.fixture
def outgrown(box):
    """A backup, after which one transcript came and one grew. Their agent has since deleted them all."""
    box.save(growing := Session("growing").says("One."))
    take_all_in(box.home)
    box.harvest("backup", backup := box.root / "backup.tar")
    box.save(growing.says("Two."))
    box.save(Session("later").says("Later."))
    take_all_in(box.home)
    shutil.rmtree(box.user_home / ".claude")
    return backup


def test_a_restore_keeps_the_transcripts_archived_since(box, outgrown):
    assert "Kept 2 transcripts" in box.harvest("restore", outgrown, "--replace").stderr
    assert box.column("select text from turns order by all") == ["Later.", "One.", "Two."]
    assert box.json("doctor")["healthy"]


def test_without_a_ledger_their_bytes_are_set_aside_for_import(box, outgrown):
    box.home.ledger.write_bytes(b"rubbish" * 5000)
    assert f"harvest import {box.home.set_aside}" in " ".join(restore(box.home, outgrown, replace=True).remarks)
    box.harvest("import", box.home.set_aside)
    assert "Later." in box.column("select text from turns")
    box.harvest("forget", "--session", Session("growing").id, "--yes")
    assert len(list(box.home.set_aside.iterdir())) == 1


@pytest.mark.parametrize(
    "garbling",
    [
        "UPDATE transcripts SET identity = '{\"sess'",
        "UPDATE transcripts SET started_at = 'rubbish'",
        "UPDATE transcripts SET day = CAST(x'ff32' AS TEXT)",
        "UPDATE tracked SET first_run_at = 'rubbish'",
        "PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = replace(sql, 'mtime_ns I', 'mtXme_ns I')",
        "ALTER TABLE generations RENAME COLUMN number TO numbXr",
    ],
)
def test_a_garbled_column_is_named_and_a_restore_mends_it(box, outgrown, garbling):
    with closing(sqlite3.connect(box.home.ledger, isolation_level=None)) as ledger:
        ledger.executescript(garbling)
    box.save(Session("new").says("New."))
    assert "harvest restore" in box.harvest("backfill", exit_code=1).stderr
    assert "harvest restore" in box.harvest("doctor", exit_code=1).stdout
    restore(box.home, outgrown, replace=True)
    with open_ledger(box.home) as ledger:
        assert find_damage(ledger) is None
    assert "One." in archived_prompts(box)


def test_edited_drafts_are_in_the_backup_and_the_stores_own_win(box):
    box.home.drafts.mkdir(parents=True)
    for name in ("lost.md", "edited.md"):
        (box.home.drafts / name).write_text("My words.")
    box.harvest("backup", backup := box.root / "backup.tar")
    (box.home.drafts / "lost.md").unlink()
    (box.home.drafts / "edited.md").write_text("Better words.")
    for home, edited in ((box.home, "Better words."), (Home(box.root / "new"), "My words.")):
        remarks = " ".join(restore(home, backup, replace=True).remarks)
        assert ("other words: edited.md." in remarks) == (home == box.home)
        assert {it.name: it.read_text() for it in home.drafts.iterdir()} == {
            "lost.md": "My words.",
            "edited.md": edited,
        }


def test_a_sound_model_that_does_not_load_is_not_to_be_deleted():
    with pytest.raises(hub.ModelsUnavailable, match="Memory") as raised, hub.opening(hub.EMBEDDER):
        raise RuntimeError("Exception during initialization: std::bad_alloc")
    assert "Delete" not in str(raised.value)
