"""A store of any format version opens whole."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harvest_assets.store import lake, lake_views
from harvest_assets.store.ledger import MIGRATIONS, open_ledger
from harvest_tests.store.formats.snapshot import kept_rows
from harvest_tests.support.sessions import PROJECT, Session

STORES = sorted((Path(__file__).parent / "formats").glob("version-*"))


def test_the_current_version_has_its_store():
    assert f"version-{max(MIGRATIONS)}" in [store.name for store in STORES]


@pytest.mark.parametrize("stored", STORES, ids=lambda store: store.name)
def test_a_stored_version_opens_whole(box, stored):
    shutil.copytree(stored, box.home.root, dirs_exist_ok=True)
    box.harvest("run")
    assert kept_rows(box) == json.loads((stored / "expected.json").read_text())
    assert box.json("config", "get", "chunks.max_tokens") == 4000
    assert "pnpm" in box.json("recall", "install a package", "--project", PROJECT)[0]["text"]
    box.harvest("verify")


def test_a_migration_backs_up_first_and_is_all_or_nothing(box, monkeypatch, tmp_path):
    shutil.copytree(STORES[-1], box.home.root, dirs_exist_ok=True)
    with open_ledger(box.home):
        current, migration = max(MIGRATIONS), tmp_path / "next.sql"
    monkeypatch.setitem(MIGRATIONS, current + 1, migration)

    migration.write_text("ALTER TABLE learnings ADD COLUMN mood TEXT; SELECT * FROM nowhere;")
    with pytest.raises(sqlite3.OperationalError), open_ledger(box.home):
        pass
    migration.write_text("ALTER TABLE learnings ADD COLUMN mood TEXT;")
    with open_ledger(box.home) as ledger:
        assert len(ledger.execute("SELECT mood FROM learnings").fetchall()) == 3
    with closing(sqlite3.connect(box.home.root / f"ledger.before-upgrade-{current}.sqlite")) as copy:
        assert copy.execute("PRAGMA user_version").fetchone() == (current,)
        assert copy.execute("SELECT count(*) FROM learnings").fetchone() == (3,)


def test_lake_files_of_an_older_layout_serve_until_a_run_rebuilds_them(box, monkeypatch):
    box.ingest(Session("before").says("Add a footer."))
    monkeypatch.setattr(lake, "layout", lambda: "next")
    monkeypatch.setattr(lake_views, "layout", lambda: "next")
    box.harvest("add", "Release notes are written in French.", "--project", PROJECT)
    assert box.column("select text from turns") == ["Add a footer."]
    assert box.json("run")["transcripts_mined"] == 1
    assert box.column("select text from turns") == ["Add a footer."]
