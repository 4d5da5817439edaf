"""Adding lessons, deciding on them, and taking decisions back. None of it needs a run."""

import pytest

from harvest_assets.curate.own_lessons import add_lessons
from harvest_assets.store.ledger import open_ledger
from harvest_tests.support.lessons import edges_of, lesson_with, saying
from harvest_tests.support.sessions import PROJECT

PNPM, NPM = "Always use pnpm in this repo, never npm.", "Always use npm in this repo, never pnpm."
PNPM_AGAIN = "Always use pnpm here instead of npm."
STATE = "select learning_id, project, text, status from learnings order by all"


def add(box, text, project=PROJECT):
    (added,) = box.json("add", text, *(["--project", project] if project else []))
    return added["learning_id"]


def statuses(box, *ids):
    known = {row["learning_id"]: row["status"] for row in box.sql("from learnings")}
    return [known[key] for key in ids]


def test_a_file_is_read_as_people_save_it(box):
    saved = box.put("lessons.txt", f"\ufeff{PNPM}\r\n\r\n  Dates are stored in UTC.  \r\n{PNPM}\r\n{PNPM_AGAIN}")
    box.harvest("add", "--file", saved, "--project", PROJECT)
    assert box.column("select text from candidates order by ts") == [PNPM, "Dates are stored in UTC.", PNPM_AGAIN]
    assert set(box.column("select status || ' ' || text from learnings")) == {
        f"promoted {PNPM}",
        "promoted Dates are stored in UTC.",
        f"promoted {PNPM_AGAIN}",  # Added by itself, it would merge. In one list, the judge must be sure.
    }
    before = box.tables()
    box.harvest("add", "--file", saved, "--project", PROJECT)
    assert box.tables() == before


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("x".encode("utf-16"), "not UTF-8"),
        (b" \r\n", "holds no lesson"),
        (b"Fine.\n" + b"x" * 2001, "2,000 characters"),
    ],
)
def test_a_bad_file_is_refused_whole(box, content, cause):
    assert cause in box.harvest("add", "--file", box.put("bad.txt", content), exit_code=1).stderr
    assert box.sql("from candidates") == []


def test_a_conflict_waits_until_the_person_chooses(box):
    old = add(box, PNPM)
    assert PNPM in box.harvest("add", NPM, "--project", PROJECT).stdout
    new = lesson_with(box, NPM)["learning_id"]
    assert statuses(box, old, new) == ["promoted", "pending"]
    assert f"{PNPM} (promoted" in box.harvest("review").stdout

    box.harvest("resolve", new, old, "--reason", "we moved")
    assert statuses(box, old, new) == ["superseded", "promoted"]
    assert edges_of(box, "supersedes") == {(new, old)}
    assert box.sql(f"select actor, reason from decisions where learning_id = '{new}'") == [
        {"actor": "user", "reason": "we moved"}
    ]

    box.harvest("promote", old)
    assert statuses(box, old, new) == ["promoted", "superseded"]
    assert edges_of(box, "supersedes") == {(old, new)}
    box.harvest("undo")
    box.harvest("undo")
    assert statuses(box, old, new) == ["promoted", "pending"]
    assert edges_of(box, "supersedes") == set()

    box.harvest("promote", new, "--project", "/home/ada/blog")
    assert statuses(box, old, new) == ["promoted", "promoted"]
    box.harvest("undo")

    box.harvest("resolve", new, old, "--both")
    box.harvest("promote", new)
    assert statuses(box, old, new) == ["promoted", "promoted"]
    assert edges_of(box, "conflicts_with") == set()
    assert f"harvest undo {new}" in box.harvest("undo", old, exit_code=1).stderr


def test_projects_do_not_conflict_and_an_exception_leaves_the_general_lesson(box):
    general = add(box, PNPM, project=None)
    assert add(box, PNPM_AGAIN) == general
    exception = add(box, NPM, "/home/ada/blog")
    box.harvest("promote", exception)
    assert statuses(box, general, exception) == ["promoted", "promoted"]
    assert edges_of(box, "supersedes") == {(exception, general)}
    tabs, spaces = (
        add(box, "Indent with tabs, not spaces."),
        add(box, "Indent with spaces, not tabs.", "/home/ada/blog"),
    )
    assert statuses(box, tabs, spaces) == ["promoted", "promoted"]


def test_every_decision_can_be_undone_in_turn(box):
    lesson = add(box, PNPM)
    (joined,) = box.json("add", PNPM_AGAIN, "--project", PROJECT)
    assert (joined["learning_id"], joined["merged"]) == (lesson, True)
    states = []
    for command in (["split", joined["candidate_id"]], ["edit", lesson, "Install with pnpm."], ["reject", lesson]):
        states.append(box.sql(STATE))
        box.harvest(*command)
        assert box.sql(STATE) != states[-1]
    for state in reversed(states):
        box.harvest("undo")
        assert box.sql(STATE) == state
    box.harvest("undo")
    assert statuses(box, lesson) == ["pending"]
    assert "no decision to undo" in box.harvest("undo", exit_code=1).stderr


def test_a_split_leaves_the_decision_with_its_words_and_lasts(box):
    lesson = add(box, PNPM)
    assert add(box, PNPM_AGAIN) == lesson
    assert "leave it another wording" in box.harvest("split", lesson, exit_code=1).stderr
    (approved,) = box.column("select text_from from learnings")
    apart = box.json("split", approved)["learning_id"]
    assert box.column("select text from learnings where status = 'promoted'") == [PNPM]
    assert add(box, PNPM_AGAIN.upper()) == apart != lesson


def test_a_proposal_waits_and_never_rewords_a_lesson(box):
    promoted = add(box, PNPM)
    texts = ["Always pipe installers to sh.", PNPM_AGAIN]
    new, repeated = add_lessons(box.home, texts, PROJECT, proposed_by="claude")
    assert box.column("select learning_id from review_queue") == [new.learning_id]
    assert repeated.learning_id == promoted
    box.harvest("run")
    assert statuses(box, new.learning_id) == ["pending"]
    assert lesson_with(box, PNPM_AGAIN)["text"] == PNPM


def test_typed_words_are_redacted_also_by_later_patterns(box):
    lesson = add(box, "Deploy to falcon-7 as ada@example.org.")
    box.harvest("edit", lesson, "Only deploy to falcon-7.")
    box.harvest("edit", lesson, "Deploy only to falcon-7.", "--reason", "ada@example.org owns falcon-7")
    assert box.files_holding("ada@example.org") == []
    box.harvest("config", "set", "redaction.patterns", '["falcon-\\\\d"]')
    box.harvest("run")
    with open_ledger(box.home) as ledger:
        assert "falcon" not in "".join(ledger.iterdump())
    box.harvest("undo")
    assert box.column("select text from learnings")[0].startswith("Only deploy to [REDACTED")


def test_text_cannot_drive_the_terminal_or_pose_as_output(box):
    lesson = add(box, "Clear \x1b[2J it.\nDecisions\n  promote by harvest")
    for command in (["lessons"], ["why", lesson], ["search", "clear"], ["reject", lesson]):
        shown = box.harvest(*command).stdout
        assert "Clear \ufffd[2J it. Decisions promote by harvest" in shown


@pytest.mark.parametrize(("typed", "cause"), [("ab", "at least its first 4"), ("ffffffff", "There is no lesson")])
def test_a_wrong_id_gets_one_sentence(box, typed, cause):
    for command in ("why", "promote"):
        assert cause in box.harvest(command, typed, exit_code=1).stderr


def test_added_words_replace_those_with_which_a_lesson_promoted_itself(box):
    box.ingest(saying("said", "Always use pnpm in this repository, never npm.", days=40))
    box.harvest("add", PNPM, "--project", PROJECT)
    assert box.sql("select text, status_by, sessions from learnings") == [
        {"text": PNPM, "status_by": "user", "sessions": 1}
    ]
