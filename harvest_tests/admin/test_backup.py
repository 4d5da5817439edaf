"""A backup is whole or says that it is not, and a restore loses and revives nothing."""

import errno
import gzip
import os
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import pytest

from harvest_assets.admin.restore import restore
from harvest_assets.digest import files as digest_files
from harvest_assets.pipeline.intake import take_in
from harvest_assets.store import restoring
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import MIGRATIONS, open_ledger
from harvest_assets.store.tracking import Tracking
from harvest_tests.sources.archived import take_all_in
from harvest_tests.support.sessions import PROJECT, Session
from harvest_tests.support.small_history import RULE, UNWANTED, archived_prompts, history, lineage, rot


@pytest.fixture
def backup(box):
    """Of a store with two archived transcripts, whose originals are gone."""
    for prompt in ("One.", "Two."):
        box.save(Session(prompt).says(prompt))
    take_all_in(box.home)
    box.harvest("backup", path := box.root / "backup.tar")
    shutil.rmtree(box.user_home / ".claude/projects")
    (box.user_home / ".claude/projects").mkdir()
    return path


def remarks(box, backup):
    return " ".join(restore(box.home, backup, replace=True).remarks)


def test_a_backup_restores_whole_into_a_new_store_or_over_a_damaged_one(box, decided):
    box.harvest("config", "set", "chunks.max_tokens", "900")
    backup, first = box.root / "backup.tar", box.home
    box.harvest("backup", backup)
    assert backup.stat().st_mode & 0o077 == 0
    assert "exists already" in box.harvest("backup", backup, exit_code=1).stderr
    assert "--replace" in box.harvest("restore", backup, exit_code=1).stderr

    box.home = Home(box.root / "new")
    box.harvest("restore", backup)
    assert lineage(box) == decided and box.json("config", "get", "chunks.max_tokens") == 900

    box.home = first
    first.ledger.write_bytes(b"rubbish" * 5000)
    assert "harvest restore" in box.harvest("run", exit_code=1).stderr
    box.harvest("restore", backup, "--replace")
    assert lineage(box) == decided


def test_a_restore_refuses_half_a_backup_and_revives_nothing_forgotten(box, decided):
    backup, half = box.root / "backup.tar", box.root / "half.tar"
    box.harvest("backup", backup)
    with tarfile.open(backup) as tar:
        half.write_bytes(backup.read_bytes()[: tar.getmembers()[-1].offset])
    assert "not a whole Harvest backup" in box.harvest("restore", half, "--replace", exit_code=1).stderr
    assert lineage(box) == decided

    box.harvest("forget", "--session", history()[-1].id, "--yes")
    box.harvest("restore", backup, "--replace")
    assert RULE in box.column("select text from turns") and not box.files_holding("rhyme")


def test_a_restore_drops_only_the_lessons_added_before_their_project_was_forgotten(box):
    def restored_lessons(backup):
        restore(box.home, box.root / backup, replace=True)
        return box.column("select text from learnings")

    box.harvest("track", PROJECT)
    box.harvest("add", UNWANTED, "--project", PROJECT)
    box.harvest("backup", box.root / "before.tar")
    box.harvest("forget", "--project", PROJECT, "--yes")
    box.harvest("track", PROJECT)
    box.harvest("add", RULE, "--project", PROJECT)
    box.harvest("backup", box.root / "after.tar")

    assert restored_lessons("before.tar") == []
    with open_ledger(box.home) as ledger:
        assert Tracking(ledger).rule_for("claude", PROJECT)
    assert restored_lessons("after.tar") == [RULE]


def test_a_restore_that_is_cut_off_is_finished_later_and_keeps_what_still_holds(box, monkeypatch):
    def spend(ledger, moment):
        columns = "started_at, day, purpose, extractor, model, billing, usd"
        ledger.execute(f"INSERT INTO model_calls ({columns}) VALUES (?, '', '', '', '', 'usd', 1)", (moment,))

    box.save(Session("backed up").says("Before."))
    take_all_in(box.home)
    with open_ledger(box.home) as ledger:
        spend(ledger, "2026-01-01")
        box.harvest("backup", backup := box.root / "backup.tar")
        spend(ledger, "2026-01-02")
    box.save(Session("later").says("After."))
    take_all_in(box.home)
    box.harvest("untrack", "/home/ada/diary")
    box.put(".claude/settings.json", "{}")
    box.harvest("connect", "claude", "--yes")

    with monkeypatch.context() as patch, pytest.raises(SystemError):
        patch.setattr(restoring, "_replace_ledger", Mock(side_effect=SystemError))
        box.harvest("restore", backup, "--replace")
    assert archived_prompts(box) == ["After.", "Before."]
    with open_ledger(box.home) as ledger:
        assert ledger.execute("SELECT sum(usd) FROM model_calls").fetchone()[0] == 2
    assert "/home/ada/diary" in box.harvest("track", "--all").stdout
    assert "harvest" in (box.user_home / ".claude/settings.json").read_text()
    box.harvest("disconnect", "claude", "--yes")
    assert "harvest" not in (box.user_home / ".claude/settings.json").read_text()


def test_a_restore_keeps_the_links_of_a_cluster_and_crosses_file_systems(box, backup, monkeypatch):
    shared, box.home = Home(box.root / "shared"), Home(box.root / "new")
    box.home.create()
    for name in ("archive", "lake"):
        (shared.root / name).mkdir(parents=True)
        (box.home.root / name).symlink_to(shared.root / name)
    rename = os.rename

    def within_one_file_system(source, target):
        if Path(source).resolve().is_relative_to(shared.root) != Path(target).resolve().is_relative_to(shared.root):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        rename(source, target)

    monkeypatch.setattr(os, "rename", within_one_file_system)
    for replace in (False, True):
        restore(box.home, backup, replace)
        assert archived_prompts(box) == ["One.", "Two."] and len(list(shared.archive_files())) == 2


def test_a_worker_with_the_shared_archive_and_no_ledger_takes_settings(box, backup):
    host, box.home = box.home, Home(box.root / "worker")
    box.home.create()
    box.home.archive.symlink_to(host.archive)
    assert "run this on the host" in box.harvest("doctor", exit_code=1).stdout
    box.harvest("config", "set", "cluster.lost_after_seconds", "90")
    assert box.json("config", "get", "cluster.lost_after_seconds") == 90


def test_a_rotten_backup_is_mended_by_the_store_or_refused_and_gives_a_new_store_what_is_left(box, backup):
    with tarfile.open(backup) as tar:
        offset = tar.getmembers()[-1].offset_data
    rot(backup, offset + 20)
    assert remarks(box, backup) == "" and archived_prompts(box) == ["One.", "Two."]

    box.home = Home(box.root / "other")
    box.harvest("add", RULE)
    assert "1 damaged archive file" in box.harvest("restore", backup, "--replace", exit_code=1).stderr
    box.home = Home(box.root / "new")
    assert "1 archive file damaged" in remarks(box, backup) and len(archived_prompts(box)) == 1


@pytest.mark.parametrize("spoil", [rot, Path.unlink])
def test_a_backup_of_a_damaged_archive_says_so_and_still_restores(box, backup, spoil):
    sound = (copy := next(box.home.archive_files())).read_bytes()
    spoil(copy)
    assert "1 archive file damaged" in box.harvest("backup", later := box.root / "later.tar").stderr
    assert "1 archive file damaged" in remarks(box, later) and len(archived_prompts(box)) == 1
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.write_bytes(sound)
    assert remarks(box, later) == "" and archived_prompts(box) == ["One.", "Two."]


@pytest.mark.parametrize("text", [b"in rhyme", b"daily_usd"])
def test_one_changed_letter_in_the_ledger_or_the_settings_is_noticed(box, text):
    box.harvest("add", UNWANTED)
    box.harvest("config", "set", "budget.daily_usd", "1")
    box.harvest("backup", backup := box.root / "backup.tar")
    backup.write_bytes(backup.read_bytes().replace(text, text.capitalize()))
    assert "missing or damaged" in box.harvest("restore", backup, "--replace", exit_code=1).stderr


def rot_table(box, table):
    with closing(sqlite3.connect(box.home.ledger)) as ledger:
        [(page,)] = ledger.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?", (table,))
        [(size,)] = ledger.execute("PRAGMA page_size")
    rot(box.home.ledger, (page - 1) * size)


def test_a_damaged_ledger_still_gives_the_tombstones_that_can_be_read(box, backup):
    box.harvest("forget", "--session", Session("One.").id, "--yes")
    rot_table(box, "forgotten_turns")
    assert "what you forgot since" in remarks(box, backup)
    assert archived_prompts(box) == ["Two."]


def test_a_damaged_ledger_is_not_backed_up(box, backup):
    rot_table(box, "decisions")
    assert "is damaged" in box.harvest("backup", later := box.root / "later.tar", exit_code=1).stderr
    assert not later.exists()


def garble_schema_format(path):
    with path.open("r+b") as file:
        file.seek(47)
        file.write(b"\x55")


def test_a_restore_passes_over_a_garbled_column_name(box, backup):
    box.home.ledger.write_bytes(box.home.ledger.read_bytes().replace(b"web_searches", b"web_searchez"))
    assert "could not tell what you spent" in remarks(box, backup)
    assert archived_prompts(box) == ["One.", "Two."]


@pytest.mark.parametrize(
    "spoil", [Path.unlink, lambda path: path.write_bytes(b""), lambda path: rot(path, 0), garble_schema_format]
)
def test_a_lost_ledger_is_not_taken_for_a_new_store(box, backup, spoil):
    box.harvest("config", "set", "chunks.max_tokens", "900")
    box.harvest("backup", backup := box.root / "with-settings.tar")
    box.harvest("config", "unset", "chunks.max_tokens")
    spoil(box.home.ledger)
    (own_copy := box.home.root / "ledger.sqlite.bak").touch()
    for arguments in (["status"], ["backup", box.root / "later.tar"], ["restore", backup]):
        assert "harvest restore FILE --replace" in box.harvest(*arguments, exit_code=1).stderr
    assert "could not tell what you forgot or untracked" in remarks(box, backup) and own_copy.exists()
    assert archived_prompts(box) == ["One.", "Two."] and box.json("config", "get", "chunks.max_tokens") != 900


def test_a_restore_spares_files_that_are_not_harvests(box, backup):
    box.home = Home(box.user_home / "papers")
    taxes, photo = box.put("papers/archive/taxes.txt", "2025"), box.put("papers/lake/photo.jpg", "blue")
    assert "--replace" in box.harvest("restore", backup, exit_code=1).stderr
    photo.unlink()
    restore(box.home, backup, replace=False)
    assert taxes.read_text() == "2025"


def test_a_restore_undoes_no_later_setting_and_drops_no_protection(box):
    def settings():
        keys = ("extractor", "budget.daily_usd", "budget.monthly_usd", "redaction.patterns")
        return [box.json("config", "get", key) for key in keys]

    box.save(Session("one").says("One."))
    take_all_in(box.home)
    box.home.config.write_text(
        'extractor = "anthropic"\nbudget = {daily_usd = 50, monthly_usd = 99}\nredaction.patterns = ["old"]\n'
    )
    box.harvest("backup", backup := box.root / "backup.tar")
    box.home.config.write_text(later := '# Mine.\nbudget.daily_usd = 1\nredaction.patterns = ["new"]\n')
    assert "budget.daily_usd, budget.monthly_usd, extractor" in remarks(box, backup)
    assert settings() == ["local", 1, None, ["new", "old"]] and "# Mine." in box.home.config.read_text()

    box.home = Home(box.root / "new")
    box.home.create()
    box.home.config.write_text(later)
    restore(box.home, backup, replace=False)
    assert settings() == ["anthropic", 1, 99, ["new", "old"]]


def test_a_restore_widens_no_tracking(box, backup):
    def tracked_agents():
        with open_ledger(box.home) as ledger:
            return [agent for agent in ("claude", "codex") if Tracking(ledger).rule_for(agent, PROJECT)]

    box.harvest("untrack", "--all")
    assert "Tracking stays" in remarks(box, backup) and tracked_agents() == []
    box.harvest("forget", "--project", PROJECT, "--yes")
    box.harvest("track", PROJECT, "--source", "claude")
    restore(box.home, backup, replace=True)
    assert tracked_agents() == ["claude"]


def test_a_new_machine_gets_no_file_written_and_no_transcript_dropped(box):
    box.save(Session("one").says("One."))
    take_all_in(box.home)
    box.harvest("config", "set", "archive.mirror_deletions", "true")
    box.harvest("add", RULE)
    box.harvest("export", "rules", "--user")
    box.harvest("backup", backup := box.root / "backup.tar")
    shutil.rmtree(box.user_home / ".claude")
    (box.user_home / ".claude/projects").mkdir(parents=True)
    shutil.rmtree(box.home.root)

    box.home = Home(box.root / "new")
    said = box.harvest("restore", backup).stderr
    assert "is not on this machine" in said and "mirror_deletions is now off" in said
    take_in(box.home)
    assert archived_prompts(box) == ["One."] and not (box.user_home / ".claude/rules").exists()


def test_a_restore_brings_back_what_mirrored_deletions_dropped(box, backup):
    box.harvest("config", "set", "archive.mirror_deletions", "true")
    take_in(box.home)
    assert archived_prompts(box) == [] and "is now off" in remarks(box, backup)
    take_in(box.home)
    assert archived_prompts(box) == ["One.", "Two."]


@pytest.mark.parametrize("deleted_before_the_backup", [False, True])
def test_mirroring_drops_no_transcript_that_was_waiting_or_already_deleted(box, deleted_before_the_backup):
    original = box.save(session := Session("one").says("One."))
    take_all_in(box.home)
    original.unlink() if deleted_before_the_backup else box.save(session.says("Two."))
    box.harvest("status")
    box.harvest("backup", backup := box.root / "backup.tar")
    box.harvest("config", "set", "archive.mirror_deletions", "true")
    original.unlink(missing_ok=True)
    assert "is now off" in remarks(box, backup)
    take_in(box.home)
    assert archived_prompts(box) == ["One."]


def test_drafts_outlast_a_restore_and_are_still_forgotten(box, backup):
    draft = box.home.digests / "drafts/slow-tests.issue.md"
    with open_ledger(box.home) as ledger:
        digest_files.write(box.home, ledger, draft, b"Edited.", [Session("One.").id])
    assert remarks(box, backup) == "" and draft.read_text() == "Edited."
    box.harvest("forget", "--session", Session("One.").id, "--yes")
    assert not draft.exists()


@pytest.mark.parametrize("settings", ["budget = [", "redaction.patterns = 3"])
def test_settings_that_could_not_be_restored_are_not_backed_up(box, settings):
    box.home.create()
    box.home.config.write_text(settings)
    assert str(box.home.config) in box.harvest("backup", backup := box.root / "backup.tar", exit_code=1).stderr
    assert not backup.exists()


def test_a_backup_that_lost_its_settings_is_refused(box):
    box.harvest("config", "set", "redaction.patterns", "secret")
    box.harvest("backup", backup := box.root / "backup.tar")
    with tarfile.open(backup) as whole, tarfile.open(partial := box.root / "partial.tar", "w") as rest:
        for member in whole:
            if member.name != "config.toml":
                rest.addfile(member, whole.extractfile(member))
    assert "missing or damaged" in box.harvest("restore", partial, "--replace", exit_code=1).stderr


def test_a_bad_sector_in_the_archive_costs_the_backup_one_file(box, backup, monkeypatch):
    failing = next(box.home.archive_files())

    def with_bad_sector(opener):
        def opening(path, *arguments, **options):
            if path in (failing, str(failing)):
                raise OSError(errno.EIO, "Input/output error")
            return opener(path, *arguments, **options)

        return opening

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", with_bad_sector(Path.open))
        patch.setattr(tarfile, "bltn_open", with_bad_sector(open))
        assert "1 archive file damaged" in box.harvest("backup", later := box.root / "later.tar").stderr
    box.home = Home(box.root / "new")
    assert "1 archive file damaged" in remarks(box, later) and len(archived_prompts(box)) == 1


def test_a_second_store_leaves_the_exports_to_the_first(box):
    box.harvest("add", UNWANTED)
    box.harvest("export", "rules", "--user")
    box.harvest("backup", backup := box.root / "backup.tar")
    (rules := box.user_home / ".claude/rules/harvest.md").write_text(
        later := rules.read_text().replace("rhyme", "prose")
    )
    box.home = Home(box.root / "second")
    assert "The exports stay with" in box.harvest("restore", backup).stderr and rules.read_text() == later


def test_a_new_store_takes_the_exports_when_the_first_was_emptied(box):
    box.harvest("add", UNWANTED)
    box.harvest("export", "rules", "--user")
    box.harvest("backup", backup := box.root / "backup.tar")
    shutil.rmtree(box.home.root)
    box.harvest("status")
    box.home = Home(box.root / "second")
    box.harvest("restore", backup)
    box.harvest("add", RULE)
    box.harvest("run")
    assert RULE in (box.user_home / ".claude/rules/harvest.md").read_text()


def test_a_query_after_a_killed_restore_finishes_the_swap(box, decided, monkeypatch):
    box.harvest("backup", backup := box.root / "backup.tar")
    with monkeypatch.context() as patch, pytest.raises(SystemError):
        patch.setattr(restoring, "replaced_paths", Mock(side_effect=SystemError))
        restore(box.home, backup, replace=True)
    assert box.column("select learning_id from learnings order by all") == [row["learning_id"] for row in decided[2]]


def test_backups_as_people_keep_them(box, backup):
    box.harvest("backup", f"{box.root}/backups/")
    [dated] = (box.root / "backups").glob("harvest-*.tar")
    backup.write_bytes(packed := gzip.compress(dated.read_bytes()))
    assert restore(box.home, backup, replace=True).transcripts == 2
    for spoilt in (packed[: len(packed) // 2], b"nonsense"):
        backup.write_bytes(spoilt)
        [said] = box.harvest("restore", backup, "--replace", exit_code=1).stderr.splitlines()
        assert "not a whole Harvest backup" in said


def test_errors_name_the_backup_and_not_the_store(box, backup, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delitem(MIGRATIONS, max(MIGRATIONS))
        first, box.home = box.home, Home(box.root / "older")
        assert f"{backup} was written by a newer" in box.harvest("restore", backup, exit_code=1).stderr
    box.home = first

    monkeypatch.setattr(tarfile.TarFile, "add", Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))
    later = box.root / "later.tar"
    assert f"Cannot write {later}" in box.harvest("backup", later, exit_code=1).stderr and not later.exists()
