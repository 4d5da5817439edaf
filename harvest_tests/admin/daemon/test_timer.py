"""`harvest daemon once`, which the timer runs."""

from harvest_tests.support.sessions import Session, days_ago


def test_the_timer_mines_researches_writes_the_digest_and_reports_faults(box):
    session = Session("one", start=days_ago(3)).says("Hello.")
    box.save(session)
    box.harvest("track", "--all")
    box.home.config.write_text("[chunks]\nmax_tokens = 'many'\n")
    box.harvest("daemon", "once", exit_code=1)
    status = box.json("daemon", "status")
    assert "chunks.max_tokens" in status["activity"]["last_error"] and "chunks.max_tokens" in status["waiting"][0]

    box.home.config.unlink()
    box.harvest("research", "add", "frost gate")
    box.harvest("research", "schedule", "on")
    box.put(".harvest/inbox/README", "")
    box.harvest("daemon", "once")
    assert box.column("select status from research_targets") == ["known"]
    assert box.column("select text from turns") == ["Hello."] and list(box.home.root.glob("digests/*.md"))
    status = box.json("daemon", "status")
    assert (status["activity"]["failed_in_a_row"], status["files_processed"], status["waiting"]) == (0, 1, [])
    assert status["watched_paths"] == [str(box.user_home / ".claude"), str(box.user_home / ".harvest/inbox")]

    box.harvest("forget", "--session", session.id, "--yes")  # An error can quote a transcript.
    assert box.json("daemon", "status")["activity"]["last_error"] is None
    assert box.harvest("daemon", "logs").stdout == ""
