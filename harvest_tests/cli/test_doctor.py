import json
from datetime import timedelta

import pytest

from harvest_assets.sources.cursor import CursorReader, CursorSource
from harvest_assets.sources.events import Record
from harvest_tests.sources.archived import take_all_in
from harvest_tests.sources.samples import PROJECT, SAMPLES, START, cursor_says, lines, save
from harvest_tests.support.sessions import Session, days_ago


def diagnosis(box, exit_code):
    found = json.loads(box.harvest("doctor", "--json", exit_code=exit_code).stdout)
    problems = [finding for finding in found["findings"] if finding["level"] == "problem"]
    assert all(problem["remedy"] for problem in problems)
    return {agent["agent"]: agent for agent in found["agents"]}, [(p["subject"], p["text"]) for p in problems]


@pytest.mark.parametrize(("settings", "expiring"), [("{}", 2), ('\ufeff{\r\n"cleanupPeriodDays": 10}', 3)])
def test_it_counts_what_the_agent_will_delete_which_is_advice_and_no_problem(box, settings, expiring):
    box.put(".claude/settings.json", settings)
    for days_old, folder in [(1, PROJECT), (5, PROJECT), (25, "/home/ada/other"), (26, PROJECT)]:
        box.save(Session(days_old, folder).says("Hello."), days_old)
    box.harvest("track", PROJECT)
    agents, problems = diagnosis(box, exit_code=0)
    counts = ("files", "tracked_files", "untracked_files", "deleted_within_week")
    assert ([agents["claude"][name] for name in counts], problems) == ([4, 3, 1, expiring], [])
    assert f"Looked in {box.user_home}/.codex/sessions (not there)" in box.harvest("doctor").stdout


def test_a_bad_setting_a_lost_archive_file_and_a_damaged_ledger_are_problems(box):
    save(box, SAMPLES["claude"])
    take_all_in(box.home)
    next(box.home.archive.rglob("*.zst")).unlink()
    box.home.config.write_text("[chunks]\nmax_tokens = 'many'")
    assert [subject for subject, _ in diagnosis(box, exit_code=1)[1]] == ["settings", "store"]
    box.home.ledger.write_bytes(b"not a database" * 100)
    assert "cannot be read" in diagnosis(box, exit_code=1)[1][1][1]


def test_drift_is_reported_and_a_mended_reader_rebuilds_from_the_archive(box, monkeypatch):
    cursor = SAMPLES["cursor"].path
    renamed = [cursor_says("person", "The password is swordfish."), cursor_says("assistant", "Noted.")]
    deleted_later = box.put(cursor, lines(renamed))
    for number in range(3):  # Every prompt is now flagged as the harness's: no record is unknown.
        box.save(Session(number, start=START + timedelta(number), isMeta=True).says("Hello.").replies("Hi."))
    assert "Warning (new_files_are_understood)" in box.ingest().stdout
    digest = box.harvest("digest", "--date", f"{days_ago(1).astimezone():%F}").stdout
    assert "claude: its latest 3 sessions have no human turn" in digest

    box.put(cursor.replace("cursor-1", "cursor-2"), lines(renamed[:1]))
    assert "new_files_are_understood" in box.json("run")["failed_checks"]
    agents, problems = diagnosis(box, exit_code=1)
    assert (agents["claude"]["sessions_without_human_turn"], agents["claude"]["versions"]) == (3, ["2.1.50"])
    assert agents["cursor"]["unknown_share"] == 0.5
    assert any(subject == "claude" and "3 sessions have no human turn" in text for subject, text in problems)
    assert any(subject == "cursor" and "gave no session" in text for subject, text in problems)
    report = box.harvest("doctor", "--report").stdout
    assert report.count("role: str}") == 2
    assert "swordfish" not in report and str(box.user_home) not in report

    def mended(record):
        return Record(record.place, record.data | {"role": record.data["role"].replace("person", "user")})

    identify, feed = CursorSource.identify, CursorReader.feed
    monkeypatch.setattr(CursorSource, "identify", lambda self, path, head: identify(self, path, map(mended, head)))
    monkeypatch.setattr(CursorReader, "feed", lambda self, record: feed(self, mended(record)))
    monkeypatch.setattr(CursorSource, "version", CursorSource.version + 1)
    deleted_later.unlink()
    assert box.json("run")["transcripts_mined"] == 2
    assert box.column("select human_turns from sessions where agent = 'cursor'") == [1, 1]
    assert {subject for subject, _ in diagnosis(box, exit_code=1)[1]} == {"claude"}
