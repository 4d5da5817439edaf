"""What happens to learnings and decisions as history grows, is mined again, or is forgotten."""

import shutil
from dataclasses import replace
from datetime import timedelta

import pytest

from harvest_assets.curate import aging, decisions, similarity
from harvest_assets.curate.update import update_learnings
from harvest_assets.extract.local import LocalExtractor
from harvest_assets.store.clock import now
from harvest_assets.store.ledger import open_ledger
from harvest_tests.support.lessons import lesson_with, lessons_with
from harvest_tests.support.lessons import saying as recently_saying
from harvest_tests.support.sessions import PROJECT

FRENCH = "From now on, always write commit messages in French."
PNPM, PNPM_AGAIN = "Always use pnpm in this repo, never npm.", "Remember to always use pnpm here instead of npm."
FRENCH_REFINED = "From now on, always write commit messages in formal French, with accents."
MOCKS = "Don't mock the database in tests."
TABS = "We use tabs for indentation in this project."
STATE = "select learning_id, text, status, sessions from learnings order by all"


def saying(*arguments, days=1, **fields):
    """Too long ago for a digest, which would cost each ingest a second Dagster run."""
    return recently_saying(*arguments, days=35 + days, **fields)


def test_decisions_outlast_repetition_and_a_rebuild_and_tune_the_scores(box):
    box.ingest(saying("french", FRENCH), saying("pnpm", PNPM), saying("mocks", MOCKS), saying("tabs", TABS))
    french, pnpm, mocks, tabs = (lesson_with(box, text) for text in (FRENCH[-20:], PNPM, MOCKS, TABS))
    box.harvest("reject", french["learning_id"], "--reason", "a joke")
    box.harvest("undo", pnpm["learning_id"])
    box.harvest("promote", mocks["learning_id"])
    shutil.rmtree(box.home.lake)
    box.home.lineage.unlink()

    reworded = [saying(f"reworded {n}", FRENCH_REFINED, hour=11) for n in range(3)]
    box.ingest(saying("french again", FRENCH), saying("earlier pnpm", PNPM_AGAIN, days=5), *reworded)

    echo = lesson_with(box, "formal French")
    assert echo["confidence"] == "high"
    assert box.sql("select learning_id, status, sessions from learnings order by 1") == sorted(
        (
            {"learning_id": lesson["learning_id"], "status": status, "sessions": sessions}
            for lesson, status, sessions in [
                (french, "rejected", 2),
                (echo, "pending", 3),
                (pnpm, "pending", 2),
                (mocks, "promoted", 1),
                (tabs, "pending", 1),
            ]
        ),
        key=lambda row: row["learning_id"],
    )
    assert lesson_with(box, TABS)["score"] != tabs["score"]


def test_a_shown_lesson_expires_and_new_evidence_revives_it(box, monkeypatch):
    box.ingest(saying("mocks", MOCKS), saying("tabs", TABS))
    (card,) = box.json("review", "--limit", 1)
    shown = card["learning"]["text"]
    monkeypatch.setattr(aging, "now", lambda: now() + timedelta(days=29))
    assert box.json("run")["mined"] is None
    monkeypatch.setattr(aging, "now", lambda: now() + timedelta(days=31))
    box.harvest("run")
    assert box.column("select text from learnings where status = 'expired'") == [shown]

    box.ingest(saying("again", shown))
    assert (lesson_with(box, shown)["status"], lesson_with(box, shown)["first_shown_at"]) == ("pending", None)

    box.harvest("undo", lesson_with(box, shown)["learning_id"])
    monkeypatch.setattr(similarity, "embed", lambda *_: pytest.fail("Nothing is new."))
    monkeypatch.setattr(similarity, "judge_pairs", lambda *_: pytest.fail("Nothing is new."))
    assert update_learnings(box.home) == {"expired": 1, "pending": 1}


def test_a_decision_made_while_the_judge_runs_is_kept(box, monkeypatch):
    judge = similarity.judge_pairs

    def reject_the_newer_meanwhile(*arguments):
        with open_ledger(box.home) as ledger:
            newer, status = ledger.execute("SELECT learning_id, status FROM learnings ORDER BY first_seen").fetchall()[
                1
            ]
        if status == "pending":
            decisions.reject(box.home, newer)  # It would wait for the write lock if the run held that.
        return judge(*arguments)

    monkeypatch.setattr(similarity, "judge_pairs", reject_the_newer_meanwhile)
    box.ingest(saying("first", PNPM, days=2), saying("second", PNPM_AGAIN))
    assert [(row["status"], row["sessions"]) for row in box.sql(STATE)] == [("rejected", 2)]


def test_without_the_models_exact_merges_publish_and_the_rest_waits(box, monkeypatch):
    def unavailable(*_):
        attempts.append(1)
        raise similarity.ModelsUnavailable("Could not download the model.")

    attempts = []
    with monkeypatch.context() as offline:
        offline.setattr("harvest_assets.models.embedding._onnx_encoder", unavailable)
        box.ingest(saying("a", PNPM, days=3), saying("b", PNPM.lower(), days=2), saying("c", PNPM_AGAIN))
        first, _ = lessons = lessons_with(box, "use pnpm")
        assert [(lesson["status"], lesson["sessions"]) for lesson in lessons] == [("pending", 2), ("pending", 1)]
        assert "Could not download the model." in box.harvest("status").stdout
        attempts.clear()
        box.harvest("run")
        assert not attempts

    monkeypatch.setattr("harvest_assets.curate.lifecycle.stamp", lambda: "9999")
    assert box.json("run")["waiting"] == []
    merged = lesson_with(box, "use pnpm")
    assert (merged["learning_id"], merged["status"], merged["sessions"]) == (first["learning_id"], "promoted", 3)


def test_forgetting_takes_the_words_and_what_they_earned(box):
    private = recently_saying("private", "Always use pnpm in this repository, never npm.", days=4)
    mocks = [saying(f"mocks {n}", MOCKS, "/home/ada/blog") for n in range(3)]
    box.ingest(private, *mocks)
    lesson = lesson_with(box, "use pnpm")["learning_id"]
    box.harvest("promote", lesson)
    box.harvest("add", PNPM_AGAIN, "--project", PROJECT)
    assert "this repository" in lesson_with(box, "use pnpm")["text"]
    box.harvest("edit", lesson, "In this repository, use pnpm.")
    box.harvest("add", "Release notes name the zebra team.", "--project", PROJECT)

    box.harvest("forget", "--session", private.id, "--yes")
    assert box.files_holding("this repository") == []
    assert lesson_with(box, "use pnpm")["learning_id"] == lesson

    assert lesson_with(box, MOCKS)["status"] == "promoted"
    box.harvest("forget", "--session", mocks[0].id, "--yes")
    box.harvest("forget", "--project", PROJECT, "--yes")
    assert box.sql("select text, status, sessions from learnings") == [
        {"text": MOCKS, "status": "pending", "sessions": 2}
    ]
    assert box.files_holding("zebra") == box.files_holding("pnpm") == []
    with open_ledger(box.home) as ledger:
        assert ledger.execute("SELECT (SELECT count(*) FROM vectors), count(*) FROM verdicts").fetchone()[:] == (1, 0)

    box.harvest("undo", lesson_with(box, MOCKS)["learning_id"])
    assert update_learnings(box.home) == {"promoted": 1}


def test_a_lesson_follows_its_session_into_another_project(box):
    folder = f"{PROJECT}/web"
    box.ingest(saying("web", MOCKS, folder))
    before = lesson_with(box, MOCKS)
    assert before["project"] == folder
    box.harvest("reject", before["learning_id"])

    box.ingest(saying("root", MOCKS))  # Shows that the folder lies in a repository.
    after = lesson_with(box, MOCKS)
    assert (after["learning_id"], after["project"], after["status"]) == (before["learning_id"], PROJECT, "rejected")


@pytest.fixture
def upgrade(monkeypatch):
    extract = LocalExtractor.extract

    def newer(self, passage):
        findings = (finding for finding in extract(self, passage) if "tabs" not in finding.text)
        return (replace(finding, text=f"Rule: {finding.text}") for finding in findings)

    def install():
        monkeypatch.setattr(LocalExtractor, "extract", newer)
        monkeypatch.setattr(LocalExtractor, "version", "newer")

    return install


def test_remine_shows_its_changes_first_and_keeps_decisions(box, upgrade):
    box.ingest(saying("mocks", MOCKS), saying("tabs", TABS), saying("french", FRENCH))
    box.harvest("promote", lesson_with(box, MOCKS)["learning_id"])
    box.harvest("reject", lesson_with(box, TABS)["learning_id"])
    assert box.harvest("remine").stdout == "Nothing would change.\n"
    before = box.sql(STATE)

    upgrade()
    preview = box.harvest("remine").stdout
    assert f"gone      {TABS} (medium; its lesson stays rejected)" in preview
    assert "2 reworded" in preview
    box.harvest("run")
    assert box.sql(STATE) == before

    assert len(box.json("remine", "--yes")) == 3
    assert all(text.startswith("Rule: ") for text in box.column("select text from candidates"))
    expected = [row | {"text": f"Rule: {row['text']}"} if "French" in row["text"] else row for row in before]
    assert box.sql(STATE) == expected
    assert box.json("remine") == []
