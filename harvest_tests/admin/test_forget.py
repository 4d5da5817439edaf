"""Forgetting is for good, and secrets stay in the archive."""

import shutil

from harvest_tests.support.sessions import PROJECT, Session, days_ago

PRIVATE = "From now on, always bill the Zanzibar account, never the main one."


def archived(box):
    return len(list(box.home.archive.rglob("*.zst")))


def test_a_session_is_purged_with_its_subagent_and_the_copies_in_its_fork(box):
    parent = Session("parent").says(PRIVATE).replies("Zanzibar it is.")
    fork, other = parent.fork("fork").says("Add a footer."), Session("other").says("Add a header.")
    subagent = Session("subagent", isSidechain=True, sessionId=parent.id, agentId="a1").says("Look up Zanzibar.")
    box.put(parent.path.replace(".jsonl", "/subagents/agent-a1.jsonl"), subagent.encode())
    box.ingest(parent, fork, other)
    assert box.files_holding("Zanzibar") and archived(box) == 4

    box.save(parent.says("Zanzibar, since the last run."))
    box.save(parent.fork("unread fork"))
    assert "Add --yes" in box.harvest("forget", "--session", parent.id, exit_code=1).stderr
    box.harvest("forget", "--session", parent.id[:8], "--yes")
    assert not box.files_holding("Zanzibar") and archived(box) == 3

    shutil.rmtree(box.home.lake)
    box.ingest(parent.says("More on Zanzibar."), parent.fork("later fork"))
    assert not box.files_holding("bill the Zanzibar")
    assert {"Add a footer.", "Add a header."} <= set(box.column("select text from turns"))
    assert parent.id not in box.column("select session_id from sessions")


def test_forgetting_a_fork_leaves_its_parent_whole_and_says_what_remains(box):
    parent = Session("parent").says(PRIVATE)
    fork = parent.fork("fork").says("Now the Kilimanjaro part.")
    box.ingest(parent, fork)
    box.harvest("export", "vault", vault := box.root / "vault")
    vault.rename(box.root / "unmounted")
    result = box.harvest("forget", "--session", fork.id, "--yes", exit_code=1)
    assert parent.id in result.stdout and f"may remain in 1 export. {vault} is gone" in result.stderr
    assert box.column("select text from turns") == [PRIVATE]


def test_a_project_is_purged_mined_or_not_and_no_longer_read(box):
    box.save(Session("recent").says(PRIVATE))
    box.save(Session("unmined", f"{PROJECT}/web", days_ago(50)).says("Zanzibar again."), days_old=50)
    box.save(Session("sibling", f"{PROJECT}-site").says("Add a header."))
    box.harvest("track", "--all")
    box.harvest("run")
    box.harvest("add", "Invoices for Zanzibar are sent monthly.", "--project", PROJECT)

    box.harvest("forget", "--project", PROJECT, "--yes")
    box.ingest(Session("after").says("Zanzibar once more."))
    assert box.column("select text from turns") == ["Add a header."]
    assert not box.files_holding("Zanzibar") and archived(box) == 1


def test_secrets_are_kept_only_in_the_archive(box):
    token, password = "gh" + "p_" + "Zq7Lm2Xc9Vb4Nn8Kd3Hs6Jf1Gt5Rw0Ye2UaP", "tr0ub4" + "dor-horse"
    box.ingest(
        Session("leaky")
        .says(f"Always release with the bot token {token}, never with a personal one.")
        .runs(f"curl https://ada:{password}@example.com", "x" * 5000 + f"\nDB_PASSWORD={password}")
    )
    assert box.files_holding("bot token")
    assert not box.files_holding(token) and not box.files_holding(password)
    assert box.home.root.stat().st_mode & 0o077 == 0
