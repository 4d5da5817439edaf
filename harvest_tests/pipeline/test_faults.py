"""Whatever goes wrong, nothing is lost and the message is clear."""

import errno
import os
import resource
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import pytest

from harvest_assets.ingest import archiving
from harvest_assets.pipeline import intake, publication
from harvest_assets.store import lake
from harvest_assets.store.home import Home
from harvest_tests.sources.archived import entries, take_all_in
from harvest_tests.support.killing import after_call, backfill_is_killed
from harvest_tests.support.sessions import PROJECT, Session, days_ago
from harvest_tests.support.small_history import RULE, UNWANTED, archived_prompts, clean_lineage, history, lineage, rot


def test_runs_killed_at_each_stage_end_like_a_clean_one(box):
    for session in history():
        box.save(session)
    box.harvest("track", "--all")
    for step in (
        "harvest_assets.ingest.archiving:archive_file",
        "harvest_assets.store.lake_writer:add_file",
        "harvest_assets.store.join_days:write_query",
        "harvest_assets.pipeline.provenance:write_edges",
        "harvest_assets.store.publish:create_deduplicated_views",
    ):
        assert backfill_is_killed(after_call, step), step
        assert box.column("select count(*) from turns") == [0]
    box.harvest("backfill")
    assert lineage(box) == clean_lineage(box) and lineage(box)[2]


@pytest.mark.new_history  # The other is past the limit already.
def test_a_full_disk_stops_the_run_with_one_sentence(box):
    noise = os.urandom(2_000_000).hex()
    box.save(Session("large").says(RULE).runs("cat dump", noise))
    box.harvest("track", "--all")
    # No file may grow past it, which fails a write as a full disk does. The archive is the first to get there.
    limit = 1_900_000
    run = box.spawn("run", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    _, errors = run.communicate()
    assert run.returncode == 1 and "is full" in errors and errors.count("\n") == 1

    box.harvest("run")
    assert box.column("select chars from turns where speaker = 'tool'") == [len(noise)]


def test_a_second_run_waits_and_a_decision_during_the_first_is_kept(box, monkeypatch):
    box.ingest(*history())
    box.save(Session("later").says("Add a header.").says(UNWANTED))
    publish, second = publication.publish, []

    def meanwhile(*arguments):
        second.append(box.spawn("run"))
        assert "Waiting for another run" in second[0].stderr.readline()
        [unwanted] = box.column("select learning_id from learnings where text like '%rhyme%'")
        assert box.spawn("reject", unwanted, "--reason", "a joke").wait() == 0
        assert box.column("select status from learnings where text like '%rhyme%'") == ["rejected"]
        publish(*arguments)

    monkeypatch.setattr(publication, "publish", meanwhile)
    box.harvest("run")
    assert "No new transcripts" in second[0].communicate()[0] and second[0].returncode == 0
    assert box.column("select status from learnings where text like '%rhyme%'") == ["rejected"]
    assert "Add a header." in box.column("select text from turns")


def test_damaged_parquet_and_duckdb_files_are_rebuilt_from_archive_and_ledger(box, decided):
    box.home.lineage.write_bytes(b"rubbish" * 5000)
    assert lineage(box) == decided

    for table in ("turns", "candidates", "edges"):
        path = lake.read_listing(box.home, lake.PUBLISHED).paths(box.home, table)[0]
        path.write_bytes(bytes(path.stat().st_size))
    assert "harvest run" in box.harvest("sql", "from turns", exit_code=1).stderr
    [wanted] = box.column("select learning_id from learnings where text like '%formatter%'")
    assert "new decisions are kept" in box.harvest("reject", wanted, "--reason", "no", exit_code=1).stderr
    box.harvest("run")
    assert box.column("select distinct status from learnings") == ["rejected"]
    box.harvest("undo")
    assert lineage(box) == decided

    shutil.rmtree(box.home.lake)
    assert "harvest run" in box.harvest("sql", "from turns", exit_code=1).stderr
    box.home.lineage.unlink()
    box.harvest("run")
    assert lineage(box) == decided


def rot_unnoticed(box, table):
    """As a disk does it: the file keeps its time."""
    box.harvest("run")  # Checks every new file once.
    for path in lake.read_listing(box.home, lake.PUBLISHED).paths(box.home, table):
        rot(path, 4)
        os.utime(path, (1, 1))


def test_rows_are_not_carried_over_from_a_rotten_file(box):
    box.ingest(Session("first").says("One."))
    rot_unnoticed(box, "turns")
    box.ingest(Session("second").says("Two."))
    assert box.column("select text from turns order by all") == ["One.", "Two."]


def test_a_run_that_meets_a_rotten_file_says_so_and_the_next_rebuilds_it(box):
    box.ingest(*history())
    rot_unnoticed(box, "turns")
    box.save(Session("later", start=days_ago(0)).says(RULE))
    assert "lake is damaged" in box.harvest("run", exit_code=1).stderr
    box.harvest("run")
    assert lineage(box) == clean_lineage(box)


def test_doctor_finds_a_rotten_file_until_a_run_rebuilds_it(box):
    box.ingest(Session("first").says("One."))
    rot_unnoticed(box, "turns")
    for _ in range(2):
        assert "lake is damaged" in box.harvest("doctor", exit_code=1).stdout
    box.harvest("run")
    assert box.json("doctor")["healthy"] and box.column("select text from turns") == ["One."]


def test_a_rotten_file_does_not_stop_forgetting(box):
    box.ingest(parent := Session("parent").says("Private."), parent.fork("fork").says("Public."))
    rot_unnoticed(box, "turns")
    box.harvest("forget", "--session", parent.id, "--yes")
    assert box.column("select text from turns") == ["Public."]


def test_a_file_that_vanishes_or_grows_while_it_is_read(box, monkeypatch):
    vanishing, growing = Session("vanishing").says("Gone."), Session("growing").says("One.")
    archive_file = archiving.archive_file

    def interfering(home, original, *arguments):
        if vanishing.id in original.path:
            Path(original.path).unlink()
        archived = archive_file(home, original, *arguments)
        box.save(growing.says("Two."))
        return archived

    with monkeypatch.context() as patch:
        patch.setattr(archiving, "archive_file", interfering)
        assert "No such file" in box.ingest(vanishing, growing).stdout
    assert "Could not read" not in box.harvest("run").stdout
    assert box.column("select text from turns order by seq") == ["One.", "Two."]


def test_a_store_from_a_newer_version_is_refused_untouched(box):
    box.harvest("add", RULE, "--project", PROJECT)
    with closing(sqlite3.connect(box.home.ledger)) as ledger:
        ledger.execute("PRAGMA user_version = 9999")

    def contents():
        return {path: path.read_bytes() for path in box.home.root.rglob("*") if path.is_file() and path.stat().st_size}

    before = contents()
    for arguments in (["run"], ["track", "--all"], ["add", "More."], ["config", "set", "chunks.max_tokens", "900"]):
        assert "newer Harvest" in box.harvest(*arguments, exit_code=1).stderr
    assert contents() == before


def test_a_moved_store_works_where_it_now_is(box, decided):
    old, box.home = box.home, Home(box.home.root.rename(box.root / "it's [moved]"))
    assert lineage(box) == decided
    box.ingest(Session("later").says("Add a header."))
    assert "Add a header." in box.column("select text from turns") and not old.root.exists()
    box.harvest("verify")


@pytest.mark.parametrize("spoil", [rot, Path.unlink])
def test_a_damaged_archive_file_is_made_again_from_a_growing_original(box, spoil):
    box.save(session := Session("growing").says("One."))
    take_all_in(box.home)
    spoil(next(box.home.archive_files()))
    box.save(session.says("Two."))
    take_all_in(box.home)
    assert archived_prompts(box) == ["One.", "Two."]


def test_a_damaged_archive_file_is_mended_from_its_original_or_by_hand(box):
    original = box.save(Session("quiet").says("One."))
    box.ingest()
    [copy] = box.home.archive_files()
    sound = copy.read_bytes()
    copy.unlink()
    box.harvest("run")
    assert copy.read_bytes() == sound

    rot(copy)
    assert "1 file damaged" in box.harvest("doctor", exit_code=1).stdout
    box.harvest("run")
    assert copy.read_bytes() == sound and box.json("doctor")["healthy"]

    original.unlink()
    copy.unlink()
    shutil.rmtree(box.home.lake)
    box.harvest("run")
    assert box.column("select text from turns") == [] and "No new transcripts" in box.harvest("run").stdout
    copy.write_bytes(sound)
    box.harvest("run")
    assert box.column("select text from turns") == ["One."]


def test_an_archive_file_put_back_by_hand_may_be_compressed_differently(box):
    session = Session("growing")
    for prompt in ("One.", "Two."):
        original = box.save(session.says(prompt))
        take_all_in(box.home)
    [copy] = box.home.archive_files()
    in_two_frames = copy.read_bytes()
    copy.unlink()
    box.harvest("run")
    assert len(copy.read_bytes()) < len(in_two_frames)
    original.unlink()
    copy.write_bytes(in_two_frames)
    assert box.json("doctor")["healthy"]


def test_damage_that_parsing_meets_is_mended_once_the_original_is_back(box):
    box.ingest(Session("quiet").says("One."))
    rot(next(box.home.archive_files()))
    shutil.rmtree(box.home.lake)
    unmounted = (box.user_home / ".claude").rename(box.root / "unmounted")
    assert "is damaged or missing" in box.harvest("run").stdout
    unmounted.rename(box.user_home / ".claude")
    box.harvest("run")
    assert box.column("select text from turns") == ["One."]


def test_forgetting_a_session_whose_archive_is_damaged_hides_its_turns_in_forks(box):
    box.ingest(parent := Session("parent").says("Private."), parent.fork("fork").says("Public."))
    [entry] = [entry for entry in entries(box.home) if entry.identity.session_id == parent.id]
    rot(entry.generations[0].path(box.home))
    box.harvest("forget", "--session", parent.id, "--yes")
    assert box.column("select text from turns") == ["Public."]


def test_a_file_that_could_not_be_archived_is_tried_again_unchanged(box, monkeypatch):
    box.save(Session("flaky").says("One."))
    with monkeypatch.context() as patch:
        patch.setattr(archiving, "open_transcript", Mock(side_effect=OSError(errno.EIO, "Input/output error")))
        assert list(take_all_in(box.home).values()) == ["Input/output error"]
    assert take_all_in(box.home) == {} and archived_prompts(box) == ["One."]


def test_a_folder_that_cannot_be_listed_is_reported_and_not_mirrored_as_deleted(box):
    box.harvest("config", "set", "archive.mirror_deletions", "true")
    folder = box.save(Session("kept").says("One.")).parent
    take_all_in(box.home)
    aside = folder.rename(box.root / "aside")
    folder.symlink_to(folder)  # Unlike a permission, a loop stops the superuser too.
    assert len(take_all_in(box.home)) == 1 and len(entries(box.home)) == 1
    folder.unlink()
    aside.rename(folder)
    assert take_all_in(box.home) == {} and archived_prompts(box) == ["One."]


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names.")
def test_odd_names_and_times_cost_nothing_else(box):
    latin = os.fsdecode(b"caf\xe9.jsonl")
    box.put(f".claude/projects/p/{latin}", Session("latin").says("Unread.").encode())
    box.put(f".harvest/inbox/{latin}", "{}")
    for name, modified in (("far ahead", 2**33 + 2**32), ("far back", -(2**31))):
        os.utime(box.save(Session(name).says(name)), (modified, modified))
    assert list(take_all_in(box.home).values()) == ["its path is not UTF-8; rename it"] * 2
    assert archived_prompts(box) == ["far ahead", "far back"] and intake.take_in(box.home).files == 0
    shutil.rmtree(box.user_home / ".claude")
    assert len(take_all_in(box.home)) == 1
    assert "not UTF-8" in box.harvest("track", f"/srv/{latin}", exit_code=1).stderr
    box.harvest("track", "~nobody-of-this-name/code")
