"""Files that grow, shrink, move and vanish."""

import sys
from pathlib import Path

from backports import zstd

from harvest_tests.support.sessions import Session, days_ago

RULE = "From now on, always run the formatter before you commit."


def prompts(box):
    return box.column("select text from turns where speaker = 'human' order by ts, seq")


def files_opened(box, *arguments):
    opened, watching = [], [True]
    sys.addaudithook(lambda event, args: opened.append(str(args[0])) if watching and event == "open" else None)
    box.harvest(*arguments)
    watching.clear()
    return {Path(path) for path in opened if path.endswith((".jsonl", ".zst")) and Path(path).exists()}


def test_a_growing_file_is_read_alone_and_an_unfinished_line_waits(box):
    still, growing = Session("still").says(RULE), Session("growing").says("First.").replies("Done.").says("Second.")
    box.put(growing.path, growing.encode()[:-30])
    box.ingest(still)
    assert sorted(prompts(box)) == ["First.", RULE]

    before = box.tables()
    assert not files_opened(box, "backfill")
    assert box.tables() == before

    path = box.save(growing)
    opened = files_opened(box, "run")
    assert sorted(prompts(box)) == ["First.", RULE, "Second."]
    assert {file for file in opened if box.user_home in file.parents} == {path}
    assert len({file for file in opened if box.home.archive in file.parents}) == 1


def test_each_turn_points_at_its_bytes(box):
    session = Session("places").says("Größe in µm 🙂").runs("make").says("Weiter.")
    box.ingest(session)
    lines = session.encode().splitlines(keepends=True)
    turns = box.sql("from turns")
    assert len(turns) == 4
    for turn in turns:
        assert Path(turn["source_path"]).read_bytes()[turn["byte_start"] : turn["byte_end"]] == lines[turn["line"] - 1]


def test_a_rewritten_file_loses_no_evidence_and_doubles_nothing(box):
    session = Session("rewritten").says(RULE).replies("Will do.").says("Add a footer.")
    box.ingest(session)
    learnings = box.sql("from learnings")

    del session.says("Now the header.").records[:2]
    box.save(session)
    box.harvest("run")

    assert prompts(box) == [RULE, "Add a footer.", "Now the header."]
    assert learnings and box.sql("from learnings") == learnings
    box.harvest("verify")


def test_the_archive_outlives_the_file_unless_it_mirrors_deletions(box):
    kept, deleted = Session("kept").says("Add a footer."), Session("deleted").says(RULE)
    box.ingest(kept, deleted)
    (box.user_home / deleted.path).unlink()
    box.harvest("run")
    assert RULE in prompts(box)

    box.harvest("config", "set", "archive.mirror_deletions", "true")
    box.harvest("run")
    assert prompts(box) == ["Add a footer."]
    assert len(list(box.home.archive.rglob("*.zst"))) == 1
    assert not box.files_holding("formatter")


def test_the_first_run_mines_a_week_and_backfill_adds_the_rest(box):
    box.save(Session("resumed", start=days_ago(40)).says("Resumed today."))
    box.save(Session("same day", start=days_ago(40)).says("Forty days old."), days_old=40)
    box.save(Session("older", start=days_ago(90)).says("Ninety days old."), days_old=90)
    box.harvest("track", "--all")

    assert "2 older sessions" in box.harvest("run").stdout
    assert prompts(box) == ["Resumed today."]
    assert len(list(box.home.archive.rglob("*.zst"))) == 3

    box.harvest("backfill", "--to", f"{days_ago(60):%F}")
    assert prompts(box) == ["Ninety days old.", "Resumed today."]
    assert "older session" not in box.harvest("backfill").stdout
    assert len(prompts(box)) == 3


def test_times_out_of_range_go_to_the_nearest_day(box):
    box.ingest(
        Session("ancient", start=days_ago(4000)).says("Old."), Session("future", start=days_ago(-9)).says("New.")
    )
    assert box.column("select day from raw_transcripts order by 1") == ["2025-01-01", f"{days_ago(0):%F}"]


def test_a_fork_that_arrives_first_or_last_counts_its_history_once(box):
    parent = Session("parent").says(RULE).runs("make")
    early, late = parent.fork("early").says("Try SQLite."), parent.fork("late").says("Try DuckDB.")
    box.ingest(early)
    candidates = box.column("select candidate_id from candidates")
    box.ingest(parent, late)

    assert sorted(prompts(box)) == [RULE, "Try DuckDB.", "Try SQLite."]
    assert candidates and box.column("select candidate_id from candidates") == candidates
    assert box.column("select count(*) from tool_calls") == [1]
    assert box.column("select sum(output_tokens) from sessions") == [10]


def test_a_reply_counts_once_however_late_it_is_replayed(box):
    session = Session("long", start=days_ago(40))
    for number in range(1500):
        session.replies(f"Step {number}.")
    first, last = session.records[0], session.records[-1]
    finished = last | {"uuid": "finished", "message": last["message"] | {"usage": {"output_tokens": 17}}}
    session.records += [finished, first]
    box.ingest(session)
    assert box.sql("select count(*) n, sum(output_tokens) tokens from token_usage") == [{"n": 1500, "tokens": 15_007}]


def test_a_codex_rollout_that_is_compressed_and_archived_stays_one_session(box):
    name = "rollout-2026-03-02T10-00-00-0199aaaa-0000-7000-8000-000000000001.jsonl"
    content = (
        b'{"timestamp":"2026-03-02T10:00:00Z","type":"session_meta",'
        b'"payload":{"id":"0199aaaa-0000-7000-8000-000000000001","cwd":"/home/ada/orchard","source":"cli"}}\n'
        b'{"timestamp":"2026-03-02T10:00:05Z","type":"event_msg","payload":{"type":"user_message","message":"Hi."}}\n'
    )
    plain = box.put(f".codex/sessions/2026/03/02/{name}", content)
    box.ingest()
    plain.unlink()
    moved = box.put(f".codex/archived_sessions/{name}.zst", zstd.compress(content))
    box.harvest("run")

    assert box.sql("select text, source_path from turns") == [{"text": "Hi.", "source_path": str(moved)}]
    assert len(list(box.home.archive.rglob("*.zst"))) == 1


def test_bad_lines_and_files_are_reported_with_their_place_and_cost_nothing_else(box):
    session = Session("torn").says("Before.").says("After.")
    first, second = session.encode().splitlines(keepends=True)
    torn = box.put(session.path, first + b'{"type": "user", "message": "hunter2\n' + second)
    broken = box.put(".codex/sessions/2026/03/02/rollout-2026-03-02T10-00-00-a.jsonl.zst", b"not compressed")
    report = box.ingest().stdout

    assert f"Skipped 1 record (not valid JSON): {torn}:2" in report
    assert f"Could not read {broken}: not valid Zstandard" in report
    assert "hunter2" not in report
    assert prompts(box) == ["Before.", "After."]
