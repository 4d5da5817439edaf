"""Saves a small store of today's format version, which every later version must open whole.

Run it once per version; never edit the result.
"""

import json
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from harvest_assets.store.ledger import MIGRATIONS
from harvest_tests.support.sandbox import Sandbox
from harvest_tests.support.sessions import PROJECT, Session

KEPT = {
    "sessions": "select session_id, project from sessions",
    "turns": "select turn_id, speaker, text from turns",
    "decided": "select learning_id, status, text from learnings where status_by != 'harvest'",
    "decisions": "select learning_id, action, actor, reason from decisions where actor != 'harvest'",
    "deliveries": "select learning_id, channel from deliveries",
    "research": "select term from research_targets",
}


def kept_rows(box):
    return {name: box.sql(f"{query} order by all") for name, query in KEPT.items()}


def fill(box):
    start = datetime(2026, 12, 1, 10, tzinfo=UTC)
    rule = Session("rule", start=start).says("Always use pnpm in this repo, never npm.").runs("pnpm test")
    joke = Session("joke", start=start).says("From now on, always answer in rhyme.")
    private = Session("private", start=start).says("Never mind this one.")
    box.harvest("config", "set", "chunks.max_tokens", "4000")
    box.ingest(rule, rule.fork("fork").says("Add a footer."), joke, private)
    box.harvest("forget", "--session", private.id, "--yes")
    box.harvest(
        "reject", *box.column("select learning_id from learnings where text like '%rhyme%'"), "--reason", "a joke"
    )
    [pnpm] = box.column("select learning_id from learnings where text like '%pnpm%'")
    box.harvest("edit", pnpm, "Install packages with pnpm, never npm.")
    box.harvest("promote", pnpm)
    box.harvest("add", "Release notes are written in French.", "--project", PROJECT)
    box.harvest("hook", "session-start", input=json.dumps({"session_id": "later", "cwd": PROJECT}))
    box.harvest("research", "add", "workspaces", "--project", PROJECT)
    box.harvest("run")


def main():
    target = Path(__file__).parent / f"version-{max(MIGRATIONS)}"
    target.mkdir()
    os.environ.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))
    with tempfile.TemporaryDirectory(prefix="format-") as root:
        fill(box := Sandbox(Path(root).resolve()))
        (target / "expected.json").write_text(json.dumps(kept_rows(box), indent=1) + "\n")
        shutil.copytree(box.home.archive, target / "archive")
        shutil.copy(box.home.config, target)
        with closing(sqlite3.connect(box.home.ledger)) as ledger:
            ledger.execute("VACUUM INTO ?", (str(target / box.home.ledger.name),))


if __name__ == "__main__":
    main()
