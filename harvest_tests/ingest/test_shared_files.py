"""Files that hold several sessions: prompt histories, LingTai's logs and the inbox."""

from datetime import timedelta

from backports import zstd

from harvest_assets.ingest.archiving import archive_files
from harvest_assets.ingest.survey import changed_files, survey
from harvest_assets.pipeline.intake import take_in
from harvest_assets.store.ledger import open_ledger
from harvest_tests.sources.archived import entries, take_all_in, turns_by_file
from harvest_tests.sources.samples import PROJECT, SAMPLES, START, history_line, lines
from harvest_tests.support.sessions import Session

HISTORY = ".claude/history.jsonl"


def archive(box):
    return b"".join(zstd.decompress(path.read_bytes()) for path in box.home.archive.rglob("*.zst")).decode()


def prompts(box):
    rows = box.sql("select text, source_path, line from turns where speaker = 'human'")
    return sorted((row["text"], row["line"] if row["source_path"].endswith(HISTORY) else None) for row in rows)


def test_a_history_stands_in_for_deleted_transcripts_of_tracked_projects_only(box):
    kept, restored = (Session(name, start=START).says(f"Said in {name}") for name in ("kept", "restored"))
    pasted = {"pastedContents": {"1": {"id": 1, "type": "text", "content": "this log"}}}
    history = [
        history_line("Older than any transcript", None, time=START - timedelta(days=60)),
        history_line("Said in kept", kept.id),
        history_line("Said in kept", None),
        history_line("Said in private", "private-1", "/home/ada/diary"),
        history_line("Said in restored", restored.id),
        history_line("Said in regretted", "regretted"),
        history_line("!ls", "deleted-1"),
        history_line("Read [Pasted text #1 +2 lines]", "deleted-1") | pasted,
    ]
    glued = lines([history_line("Glued", "deleted-1"), history_line("Glued private", "private-1", "/home/ada/diary")])
    box.put(HISTORY, lines(history) + glued.replace(b"\n", b"", 1))
    box.save(kept)
    box.harvest("track", PROJECT)
    box.harvest("backfill")
    lasting = [("Older than any transcript", 1), ("Read this log", 8), ("Said in kept", None)]
    assert prompts(box) == [*lasting, ("Said in regretted", 6), ("Said in restored", 5)]
    assert "private" not in archive(box)

    box.save(restored)
    box.harvest("forget", "--session", "regretted", "--yes")
    assert prompts(box) == [*lasting, ("Said in restored", None)]
    assert "regretted" not in archive(box)
    assert archive(box).count("Said in restored") == 1

    box.put(HISTORY, lines([*history[1:], history_line("More", "deleted-1"), history_line("Again", "regretted")]))
    (box.user_home / kept.path).unlink()
    box.harvest("run")
    assert prompts(box) == [("More", 8), lasting[0], ("Read this log", 7), lasting[2], ("Said in restored", None)]
    assert "regretted" not in archive(box)
    assert box.files_holding("Said in regretted") == box.files_holding("Said in private") == []


def test_lines_that_moved_since_the_survey_are_not_archived_in_anothers_name(box):
    ours, theirs = history_line("Ours!!", "one"), history_line("Theirs", "two", "/home/ada/private")
    box.put(HISTORY, lines([ours, theirs]))
    box.harvest("track", PROJECT)
    with open_ledger(box.home) as ledger:
        survey(ledger)
        box.put(HISTORY, lines([theirs, ours]), days_old=1)
        assert archive_files(box.home, ledger, changed_files(box.home, ledger)).unreadable == 1
    take_in(box.home)
    assert "Ours!!" in archive(box)
    assert "Theirs" not in archive(box)


def test_lingtai_is_found_in_a_tracked_folder_and_only_its_growing_session_is_taken_again(box):
    log = SAMPLES["lingtai"]
    box.put(log.path, log.encode())
    box.harvest("track", box.user_home / "orchard", "--source", "lingtai")
    assert take_in(box.home).files == 3
    assert [entry.mined for entry in entries(box.home)] == [False, False, True]
    box.put(log.path, log.plus(log.records[-1] | {"message": "One more."}).encode())
    assert take_in(box.home).files == 1
    [turns] = turns_by_file(box.home).values()
    assert (turns[-1].text, turns[-1].place.line) == ("One more.", len(log.records) + 1)


def test_the_inbox_needs_no_tracking_but_honours_a_project_left_out(box):
    inbox = SAMPLES["inbox"]
    box.put(inbox.path, inbox.encode(), days_old=90)
    take_in(box.home)
    assert [(entry.identity.session_id, entry.mined) for entry in entries(box.home)] == [
        ("inbox-1", True),
        ("inbox-2", True),
    ]
    box.harvest("untrack", PROJECT)
    box.put(inbox.path, inbox.plus(inbox.records[0] | {"session_id": "inbox-3"}).encode())
    take_all_in(box.home)
    assert len(entries(box.home)) == 2


def test_a_history_prompt_is_not_doubled_by_a_fork_and_its_decision_outlives_it(box):
    rule = "From now on, always answer in rhyme."
    parent = Session("deleted", start=START).says("Before the fork")
    box.put(HISTORY, lines(history_line(text, parent.id) for text in ("Before the fork", rule)))
    box.ingest(parent.fork("surviving"))
    assert prompts(box) == [("Before the fork", None), (rule, 2)]

    [lesson] = box.column("select learning_id from learnings where text like '%rhyme%'")
    box.harvest("reject", lesson, "--reason", "a joke")
    assert "failed" not in box.ingest(parent.says(rule)).stdout
    assert prompts(box) == [("Before the fork", None), (rule, None)]
    take_in(box.home)
    assert not any(entry.identity.stand_in for entry in entries(box.home))
    with open_ledger(box.home) as ledger:
        rows = ledger.execute("SELECT learning_id, status FROM learnings WHERE text LIKE '%rhyme%'")
        assert list(map(tuple, rows)) == [(lesson, "rejected")]
