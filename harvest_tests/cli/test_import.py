import shutil

from harvest_assets.models.withheld import withheld_transcripts
from harvest_assets.store.ledger import open_ledger
from harvest_tests.sources.samples import PROJECT, PROMPTS, SAMPLES, START, save
from harvest_tests.support.sessions import Session


def test_a_teammates_folder_is_imported_once_marked_and_kept(box):
    shared = Session("shared", start=START).says("Both of us have this session.")
    box.save(shared)
    for sample in SAMPLES.values():
        box.put(f"usb/renamed{sample.path}", sample.encode())
    box.put("usb/loose/" + shared.path.rpartition("/")[2], shared.says("Only their copy goes on.").encode())
    box.put("usb/loose/metrics.jsonl", '{"loss": 0.1}\n')
    box.put("usb/loose/settings.json", "{}")
    box.harvest("config", "set", "archive.mirror_deletions", "true")
    box.ingest()

    imported = box.json("import", box.user_home / "usb")
    assert (imported["sessions"], imported["already_held"]) == (14, 1)
    assert [file["path"].rpartition("/")[2] for file in imported["unreadable_files"]] == ["metrics.jsonl"]
    rows = box.sql("select agent, imported, sum(human_turns)::int as prompts from sessions group by all")
    files = [sample.agent for sample in SAMPLES.values()]
    expected = {(agent, True, files.count(agent) * len(PROMPTS)) for agent in files} | {("claude", False, 1)}
    assert {tuple(row.values()) for row in rows} == expected

    turns = box.column("select turn_id from turns order by 1")
    box.harvest("import", box.user_home / "usb" / f"renamed{SAMPLES['inbox'].path}")
    assert box.column("select turn_id from turns order by 1") == turns
    shutil.rmtree(box.user_home / "usb")
    assert box.json("run")["mined"] is None

    def kept_from_models():
        with open_ledger(box.home) as ledger:
            return withheld_transcripts(box.home, ledger)

    box.harvest("untrack", "--all")
    of_project = set(
        box.column(
            f"select transcript_id from raw_transcripts join sessions using (session_id) where project = '{PROJECT}'"
        )
    )
    assert len(kept_from_models()) == 1 < len(of_project)
    box.harvest("untrack", PROJECT)
    assert kept_from_models() == of_project


def test_what_cannot_be_imported_says_why(box):
    notes = box.put("notes.jsonl", SAMPLES["inbox"].encode().decode().encode("utf-16"))
    assert "not UTF-8 text" in box.harvest("import", notes, exit_code=1).output
    own = save(box, SAMPLES["claude"])
    assert "where it is" in box.harvest("import", own.parent, exit_code=1).output
