"""Folders of one repository are one project, and each keeps its own tracking."""

import json
import shutil
import subprocess
import uuid
from pathlib import Path

from harvest_assets.deliver.sweep import Sweep
from harvest_assets.models.withheld import withheld_transcripts
from harvest_assets.store.ledger import open_ledger
from harvest_tests.support.sessions import Session, days_ago

REMOTE = "https://example.com/acme/shop.git"
RULE = "Always use pnpm, never npm, in this repo."
OWN = "Write prices in cents."


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
    subprocess.run(command, check=True, capture_output=True)


def repository(box, name, remote=REMOTE):
    folder = box.root / "code" / name
    (folder / "web").mkdir(parents=True)
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "Start")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder


def session(folder, text="Look around.", name=""):
    return Session(f"{folder}{name}", str(folder)).says(text)


def codex(box, folder, remote):
    key = str(uuid.uuid5(uuid.NAMESPACE_URL, str(folder)))
    meta = {"id": key, "cwd": str(folder), "git": {"branch": "fix", "repository_url": remote}}
    prompt = {"type": "user_message", "message": "Look around."}
    records = [{"type": "session_meta", "payload": meta}, {"type": "event_msg", "payload": prompt}]
    lines = "".join(json.dumps({"timestamp": days_ago(1).isoformat()} | record) + "\n" for record in records)
    box.put(f".codex/sessions/2026/03/02/rollout-2026-03-02T10-00-00-{key}.jsonl", lines)


def opening(box, folder):
    event = json.dumps({"session_id": str(uuid.uuid4()), "cwd": str(folder), "source": "startup"})
    return box.harvest("hook", "session-start", input=event).stdout


def lessons(box):
    rows = box.sql("select learning_id, text, status, project from learnings where status != 'pending'")
    return {row["text"]: (row["learning_id"], row["status"], Path(row["project"]).name) for row in rows}


def joins(box):
    return {Path(row["project"]).name: Path(row["joined_to"]).name for row in box.json("projects") if row["joined_to"]}


def test_only_folders_of_one_repository_are_joined(box):
    shop, template = repository(box, "shop"), repository(box, "template", "https://example.com/acme/starter")
    repository(box, "second", "git@example.com:Acme/shop")
    git(repository(box, "fork", "https://example.com/ada/shop"), "remote", "add", "upstream", REMOTE)
    repository(box, "plain", None), repository(box, "also-plain", None)
    git(shop.parent, "clone", "--depth", "1", shop.as_uri(), "shallow")
    for name in ("blog", "wiki"):
        git(shop.parent, "clone", template, name)
        git(shop.parent / name, "remote", "set-url", "origin", f"https://example.com/acme/{name}")
    git(shop, "worktree", "add", shop.parent / "unpruned")
    for folder in shop.parent.iterdir():
        box.save(session(folder))
    shutil.rmtree(shop.parent / "unpruned")
    box.save(session(shop / "web"))
    codex(box, shop.parent / "removed", REMOTE)
    codex(box, box.user_home / ".codex/worktrees/1a2b/app", REMOTE)
    windows = ("C:\\Code\\App", "c:\\code\\app", "C:\\CODE\\APP\\src")

    said = box.ingest(*map(session, (*windows, "/srv/App", "/srv/app"))).stdout

    placed = {row["cwd"]: row["project"] for row in box.sql("select cwd, project from sessions")}
    shops = {Path(cwd).name for cwd, project in placed.items() if project == placed[str(shop)]}
    assert shops == {"shop", "web", "second", "shallow", "unpruned", "removed", "app"}
    assert len({project for cwd, project in placed.items() if cwd.startswith("C:")}) == 1
    alone = {Path(cwd).name for cwd, project in placed.items() if list(placed.values()).count(project) == 1}
    assert alone == {"template", "fork", "plain", "also-plain", "blog", "wiki", "App", "app"}
    assert "(same remote). To undo that: harvest projects --part" in said
    assert len(box.json("sessions", "--project", "C:\\cODE\\aPP")) == 3
    assert "Waiting" not in box.harvest("status").stdout


def test_a_moved_repository_keeps_its_lessons_decisions_and_exports(box):
    old = repository(box, "shop", None)
    box.ingest(session(old, RULE))
    box.harvest("add", OWN, "--project", old)
    [refused] = box.json("add", "Deploy on Fridays.", "--project", old)
    box.harvest("reject", refused["learning_id"])
    box.harvest("export", "rules", "--to", "cursor", "--project", old)
    before = lessons(box)
    assert len(before) == 3

    new = old.rename(old.with_name("storefront"))
    assert "pnpm" in opening(box, new / "web")  # Before any run.
    box.save(session(new))
    assert f"{old} shares the lessons of {new} (moved)" in box.harvest("run").stdout

    assert lessons(box) == {text: (key, status, "storefront") for text, (key, status, _) in before.items()}
    assert len(box.json("sessions", "--project", old)) == 2
    [export] = box.json("export", "list")
    assert (export["path"], export["problem"]) == (f"{new}/.cursor/rules", None)

    other = repository(box, "shop", None)
    assert "pnpm" not in opening(box, other)
    box.save(session(other, name="later")).touch()  # Written after the new repository was made.
    box.harvest("run")
    assert [len(box.json("sessions", "--project", folder)) for folder in (new, other)] == [2, 1]
    assert {project for *_, project in lessons(box).values()} == {"storefront"}


def test_another_repository_in_the_same_folder_does_not_inherit_lessons(box):
    shop = repository(box, "shop")
    box.ingest(session(shop, RULE))
    box.harvest("add", OWN, "--project", shop)
    shutil.rmtree(shop)
    assert f"harvest projects --join {shop} FOLDER" in box.harvest("status").stdout
    assert "pnpm" in opening(box, repository(box, "shop"))

    shutil.rmtree(shop)
    repository(box, "shop", "https://example.com/acme/blog")
    assert opening(box, shop) == ""
    assert "is no longer there, and has 2 lessons" in box.harvest("run").stdout
    assert opening(box, shop) == ""
    assert "pnpm" in (again := opening(box, repository(box, "again"))) and OWN in again


def test_folders_are_joined_and_parted_by_hand(box):
    shop, fork = repository(box, "shop"), repository(box, "fork", "https://example.com/ada/shop")
    box.ingest(session(shop), session(fork, RULE))
    before = lessons(box)
    assert "is no folder" in box.harvest("projects", "--join", f"{fork}x", shop, exit_code=1).output

    box.harvest("projects", "--join", fork, shop / "web")
    assert joins(box) == {"fork": "shop"}
    assert "pnpm" in opening(box, shop) and "pnpm" in opening(box, fork)
    [added] = box.json("add", OWN, "--project", fork)
    assert OWN in opening(box, shop)

    box.harvest("projects", "--part", fork)
    assert lessons(box) == before | {OWN: (added["learning_id"], "promoted", "fork")}
    assert opening(box, shop) == ""


def test_each_clone_keeps_its_own_files_tracking_and_forgetting(box):
    shop, second, private = (repository(box, name) for name in ("shop", "second", "private"))
    (second / "CLAUDE.md").write_text("- Run `npm run deploy` to ship.\n")
    (second / "package.json").write_text('{"scripts": {"build": "vite"}}')
    box.harvest("track", "--all")
    box.harvest("untrack", private)
    box.ingest(session(shop), session(shop, name="2"), session(second, RULE), session(private, "Never log tokens."))
    box.harvest("add", OWN, "--project", shop)
    assert joins(box) == {"second": "shop", "private": "shop"}
    assert str(private) not in box.column("select cwd from sessions")
    assert opening(box, private) == ""
    assert "not tracked" in box.harvest("read", "--project", private, exit_code=1).output

    assert [row["file"] for row in box.json("audit", "--project", second)] == [f"{second}/CLAUDE.md"]
    assert box.json("audit", "--project", shop) == []
    accepted = Sweep(box.home, str(second / "web"), additions=[lessons(box)[OWN][0]])
    assert [change.path for change in accepted.plan().changes] == [second / "CLAUDE.md"]
    box.harvest("export", "rules", "--project", second)
    exported = second / ".claude/rules/harvest.md"
    assert OWN in exported.read_text() and not (shop / ".claude").exists()

    box.harvest("config", "set", "models.skip_projects", json.dumps([str(second)]))
    with open_ledger(box.home) as ledger:
        assert len(withheld_transcripts(box.home, ledger)) == 3

    key, *_ = lessons(box)[RULE]
    renamed = private.rename(private.with_name("renamed"))
    box.save(session(renamed))
    assert f"{second} was part of the same project" in box.harvest("forget", "--project", shop, "--yes").stdout
    assert box.column("select cwd from sessions") == [str(second)]
    assert lessons(box) == {RULE: (key, "promoted", "second")}
    assert OWN not in exported.read_text() and not box.files_holding(OWN)


def test_projects_that_were_mined_apart_keep_their_ids_and_decisions(box):
    shop, second = repository(box, "shop"), repository(box, "second", None)
    refused = "Never commit directly to main."
    box.ingest(session(shop, RULE), session(shop, refused, "2"), session(second, RULE), session(second, refused, "2"))
    ids = {(row["text"], Path(row["project"]).name): row["learning_id"] for row in box.sql("from learnings")}
    assert len(ids) == 4
    box.harvest("reject", ids[refused, "second"])
    box.harvest("reject", ids[refused, "shop"])
    box.harvest("edit", ids[RULE, "second"], "Install with pnpm only.")

    git(second, "remote", "add", "origin", REMOTE)
    box.harvest("run")

    rows = {row["learning_id"]: row for row in box.sql("from learnings")}
    assert len({row["project"] for row in rows.values()}) == 1
    assert [rows[ids[refused, name]]["status"] for name in ("shop", "second")] == ["rejected"] * 2
    assert rows[ids[RULE, "second"]]["text"] == "Install with pnpm only."
    assert all(RULE in box.harvest("why", ids[RULE, name]).stdout for name in ("shop", "second"))
