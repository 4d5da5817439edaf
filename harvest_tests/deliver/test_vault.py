"""The vault and the tables, from sessions to forgetting. The tests share one store and run in order."""

import csv
import io
import json
import re
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvest_assets.deliver.exports.tables import cell
from harvest_assets.deliver.exports.upkeep import refresh_all
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.own_output import BEGIN
from harvest_tests.support.promoted import files_under, repository
from harvest_tests.support.sessions import Session

PNPM = "From now on, always use pnpm in this repo, never npm."
QUINCE = "From now on, never deploy the quince service on Fridays."


@pytest.fixture(scope="module")
def world(shared_box):
    box, project = shared_box, repository(shared_box)
    kept = (
        Session("kept", str(project))
        .says("Add a date picker, <b>like</b> [[this]]")
        .calls("Read", {"file_path": f"{project}/src/app.ts"})
    )
    private = Session("private", str(project)).says("Ship the quince service").replies("Deploying.").says(QUINCE)
    box.ingest(kept.replies("Running npm install.").says(PNPM), private)
    for key in box.column("select learning_id from learnings where text ilike '%never%' and status != 'promoted'"):
        box.harvest("promote", key)
    for arguments in (["vault", box.root / "vault"], ["json", box.root / "all.json"], ["rules", "--project", project]):
        box.harvest("export", *arguments)
    return box, project, box.root / "vault", private


def page(vault, pattern):
    [found] = vault.glob(pattern)
    return found


def test_the_vault_has_linked_pages_with_callouts_and_a_second_export_changes_nothing(world):
    box, _, vault, _ = world
    session = page(vault, "sessions/????-??-??-add-a-date-picker-*/_session.md")
    finding, learning = page(session.parent, "*pnpm*.md"), page(vault, "learnings/*pnpm*.md")
    file = page(vault, "files/app-ts-*.md")
    links = {
        path: {(path.parent / unquote(to)).resolve() for to in re.findall(r"(?<!\\)\]\((.*?)\)", path.read_text())}
        for path in vault.rglob("*.md")
    }
    assert set().union(*links.values()) == set(links) - {vault / "_harvest.md"}
    assert all(a in links[b] and b in links[a] for a, b in [(session, finding), (finding, learning), (session, file)])
    assert "> [!important] Rule" in finding.read_text() and "human, line 5 of" in finding.read_text()
    assert not any(re.search(r"(?<!\\)<b>|\[\[", path.read_text()) for path in links)
    before = files_under(vault)
    assert "0 files changed" in box.harvest("export", "vault", vault).stdout and files_under(vault) == before


def test_tables_hold_the_evidence_and_overwrite_nothing_of_the_users(world):
    box, *_ = world
    [lesson] = [row for row in json.loads((box.root / "all.json").read_text()) if "pnpm" in row["text"]]
    assert lesson["evidence"][0]["quote"] in PNPM
    rows = csv.DictReader(io.StringIO(box.harvest("export", "csv").stdout))
    assert lesson["text"] in [row["text"] for row in rows]
    mine = box.put("mine.csv", "a,b")
    assert "not written by Harvest" in box.harvest("export", "csv", mine, exit_code=1).stderr
    assert mine.read_text() == "a,b"


@given(st.text('=+-@ \t\r\n;"a', max_size=6))
def test_no_cell_is_a_formula(text):
    assert not any(part.lstrip(' "').startswith(tuple("=+-@\t\r")) for part in cell(text).split(";"))


def test_a_decision_makes_exports_due_and_notes_follow_a_renamed_page(world):
    box, project, vault, _ = world
    with page(vault, "learnings/*pnpm*.md").open("a") as notes:
        notes.write("My note\n")
    (damaged := page(vault, "files/app-ts-*.md")).write_text(broken := f"{BEGIN}\n{damaged.read_text()}")
    box.harvest("edit", *box.column("select learning_id from learnings where text like '%pnpm%'"), "Install by pnpm.")
    assert "exports to refresh" in box.harvest("status").stdout
    assert "damaged markers" in box.harvest("run").output and damaged.read_text() == broken
    assert page(vault, "learnings/*pnpm*.md").name.startswith("install-by-pnpm-")
    assert page(vault, "learnings/*pnpm*.md").read_text().endswith("## Notes\n\nMy note\n")
    assert "- Install by pnpm." in (project / ".claude/rules/harvest.md").read_text()
    assert box.column("select channel from deliveries") == ["rules", "rules"]
    (damaged.parent / "unrelated.txt").touch()
    assert "exports to refresh" not in box.harvest("status").stdout
    (damaged.parent / "unrelated.txt").unlink()
    damaged.write_text(broken.removeprefix(f"{BEGIN}\n"))
    assert "exports to refresh" in box.harvest("status").stdout


def test_a_vault_that_was_moved_is_not_built_anew_and_is_due_once_it_is_back(world):
    box, _, vault, _ = world
    moved = vault.rename(box.root / "moved")
    with open_ledger(box.home) as ledger:
        refresh_all(box.home, ledger)
    status = box.harvest("status").stdout
    assert not vault.exists() and f"{vault} is gone" in status and "exports to refresh" not in status
    moved.rename(vault)
    assert "exports to refresh" in box.harvest("status").stdout


def test_forgetting_purges_every_export_and_keeps_the_notes(world):
    box, project, vault, private = world
    event = {"session_id": private.id, "cwd": str(project), "prompt": "pnpm"}
    box.harvest("export", "rules", "--project", project, "--max-tokens", 1)
    assert "pnpm" in box.harvest("hook", "prompt", input=json.dumps(event)).stdout
    box.harvest("export", "rules", "--project", project)
    with page(vault, "sessions/*quince*/_session.md").open("a") as notes:
        notes.write("Ask the team\n")
    box.harvest("forget", "--session", private.id, "--yes")
    exported = files_under(vault) | files_under(project) | {"json": (box.root / "all.json").read_bytes()}
    assert "quince" not in str(exported).lower() and "pnpm" in str(exported)
    assert page(vault, "notes/*.md").read_text().endswith("Ask the team\n")
    assert box.files_holding("quinc") == [] and box.column("select distinct channel from deliveries") == ["rules"]
