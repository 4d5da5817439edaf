"""What is tracked, and which project a session belongs to."""

import json
import subprocess

from harvest_tests.support.sessions import PROJECT, Session


def projects(box):
    return {row["cwd"]: row["project"] for row in box.sql("select cwd, project from sessions")}


def session(cwd, **fields):
    return Session(str(cwd), str(cwd), **fields).says("Look around.")


def test_only_a_tracked_folder_and_what_lies_in_it_is_read(box):
    inside = [PROJECT, f"{PROJECT}/web", f"{PROJECT}/.claude/worktrees/fix/src"]
    for cwd in (*inside, f"{PROJECT}-private", "/home/ada"):
        box.save(session(cwd))
    assert "Nothing is tracked" in box.harvest("run").stdout
    assert not box.home.archive.exists()

    box.harvest("track", f"{PROJECT}/")
    box.harvest("run")
    assert projects(box) == dict.fromkeys(inside, PROJECT)
    assert {row["project"]: row["tracked"] for row in box.json("projects")} == {
        PROJECT: True,
        f"{PROJECT}-private": False,
        "/home/ada": False,
    }


def test_a_git_worktree_and_a_symlink_belong_to_their_repository(box):
    repository, worktree, link = box.root / "code/app", box.root / "elsewhere/hotfix", box.root / "shortcut"
    (repository / "src").mkdir(parents=True)
    git = ["git", "-C", repository, "-c", "user.name=Ada", "-c", "user.email=ada@example.com"]
    for step in (["init", "-q"], ["commit", "-q", "--allow-empty", "-m", "Start"], ["worktree", "add", "-q", worktree]):
        subprocess.run([*git, *step], check=True)
    link.symlink_to(repository)
    box.save(session(repository / "src").calls("Read", {"file_path": "main.py"}))
    box.save(session(worktree).calls("Edit", {"file_path": f"{worktree}/src/main.py"}))
    box.save(session(link).calls("Read", {"file_path": f"{link}/src/../src/main.py"}))
    box.harvest("track", repository)
    box.harvest("run")

    assert box.column("select project from sessions") == [str(repository)] * 3
    assert box.column("select src_id from edges where relation = 'discussed_in'") == [f"{repository}/src/main.py"] * 3


def test_folders_of_another_machine_are_placed_by_what_was_recorded(box):
    twice = session("/srv/one")
    box.put(f".claude/projects/-srv-two/{twice.id}.jsonl", twice.encode().replace(b"/srv/one", b"/srv/two"))
    meta = {"id": "w1", "cwd": "/Users/bo/.codex/worktrees/1a2b/app", "git": {"repository_url": "git@example.com:app"}}
    record = {"timestamp": "2026-03-02T10:00:00Z", "type": "session_meta", "payload": meta}
    box.put(".codex/sessions/2026/03/02/rollout-2026-03-02T10-00-00-w1.jsonl", json.dumps(record) + "\n")
    box.ingest(
        *map(session, ("D:\\Code\\app", "d:\\Code\\app\\src", "/home/ada", PROJECT)),
        session("/opt/notes", gitBranch=""),
        session("/opt/notes/draft", gitBranch=""),
        Session("nowhere", None).says("Hello."),
        twice,
    )

    placed = projects(box)
    assert placed["D:/Code/app"] == placed["D:/Code/app/src"] == "D:/Code/app"
    assert placed[PROJECT] == PROJECT  # Not the home folder, though that is a repository too.
    assert placed["/opt/notes/draft"] == "/opt/notes/draft"
    assert sorted(row["unresolved"] for row in box.json("sessions", "--unresolved")) == [
        "its files record working folders of different projects",
        "its worktree's repository is unknown",
        "no working folder was recorded",
    ]


def test_an_untracked_folder_stays_out_of_track_all(box):
    box.harvest("track", "--all")
    box.harvest("untrack", "/srv/client")
    box.ingest(session(PROJECT), session("/srv/client/api"))
    assert list(projects(box)) == [PROJECT]

    box.harvest("track", "/srv/client", "--source", "codex")
    assert "No new transcripts" in box.harvest("run").stdout
    box.harvest("track", "/srv/client")
    box.harvest("run")
    assert projects(box)["/srv/client/api"] == "/srv/client"


def test_a_bare_file_name_is_linked_only_when_it_is_unambiguous(box):
    reader = Session("reader")
    for path in ("api/views.py", "web/views.py", "api/billing.py"):
        reader.calls("Read", {"file_path": f"{PROJECT}/{path}"})
    talker = Session("talker").says("Compare billing.py with views.py and with missing.py.")
    box.ingest(reader, talker)
    linked = box.column(f"select src_id from edges where relation = 'discussed_in' and dst_id = '{talker.id}'")
    assert linked == [f"{PROJECT}/api/billing.py"]
