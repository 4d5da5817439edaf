"""One history with every kind of evidence, and what each kind earns."""

import pytest

from harvest_tests.support.lessons import edges_of, lesson_with, lessons_with, saying
from harvest_tests.support.sessions import Session, days_ago

PNPM = (
    "Always use pnpm in this repo, never npm.",
    "I told you before: in this repo we always use pnpm, not npm.",
    "Remember to always use pnpm here instead of npm.",
)
MOCKS = "Don't mock the database in tests."
TABS = "We use tabs for indentation in this project."
LINTER = "Always run the linter before you commit."


def fixing(number):
    session = Session(f"fix {number}", start=days_ago(number + 1)).says("Check that it works.")
    session.runs(f"pytest tests/test_{number}.py", "bash: pytest: command not found", exit_code=127)
    return session.runs(f"uv run pytest tests/test_{number}.py", "3 passed")


@pytest.fixture(scope="module")
def history(shared_box):
    documented = shared_box.user_home / "documented"
    shared_box.put("documented/CLAUDE.md", "\ufeff# Rules\r\n\r\n- Always use pnpm, never\r\n  npm.\r\n")
    shared_box.ingest(
        *(saying(f"pnpm {n}", text, days=9 - n) for n, text in enumerate(PNPM)),
        saying("npm", "Always use npm in this repo, never pnpm.", days=2),
        *(saying(f"mocks {n}", MOCKS, days=n + 1) for n in range(3)),
        *(saying(f"tabs {n}", TABS, days=n + 1) for n in range(2)),
        saying("tabs by script", TABS, entrypoint="sdk-cli"),
        saying("script", "From now on, always write commit messages in French.", entrypoint="sdk-cli"),
        *(saying(f"vague {n}", "add this to CLAUDE.md") for n in range(3)),
        *(saying(f"chore {n}", "commit and push") for n in range(4)),
        *map(fixing, range(3)),
        saying("old", LINTER, "/home/ada/attic", days=200),
        *(Session(f"went on {n}", "/home/ada/attic").says("Carry on.") for n in range(5)),
        saying("resting", "We use four spaces for indentation here.", "/home/ada/cellar", days=200),
        saying("known", PNPM[0], str(documented)),
        saying("nowhere", "From now on, always sign your commits.", cwd=None),
        saying("blog", TABS, "/home/ada/blog"),
    )
    return shared_box


def in_orchard(box, words):
    (lesson,) = [lesson for lesson in lessons_with(box, words) if lesson["project"] == "/home/ada/orchard"]
    return lesson


def test_paraphrases_become_one_promoted_lesson_with_aliases(history):
    lesson = in_orchard(history, "always use pnpm")
    assert (lesson["status"], lesson["sessions"]) == ("promoted", 3)
    aliases = history.column(f"select alias_id from aliases where learning_id = '{lesson['learning_id']}'")
    assert len(aliases) == 2
    assert history.json("why", aliases[0][:7])["learning"]["learning_id"] == lesson["learning_id"]


def test_a_rule_that_contradicts_a_promoted_one_waits(history):
    promoted, contrary = in_orchard(history, "always use pnpm"), lesson_with(history, "never pnpm")
    assert (contrary["status"], contrary["confidence"]) == ("pending", "high")
    assert contrary["conflicts"] == [promoted["learning_id"]]
    assert edges_of(history, "conflicts_with") == {tuple(sorted((promoted["learning_id"], contrary["learning_id"])))}


def test_three_sessions_promote_but_a_headless_one_does_not_count(history):
    assert lesson_with(history, MOCKS)["earned"] == "you said it in 3 sessions"
    assert lesson_with(history, MOCKS)["status"] == "promoted"
    tabs = in_orchard(history, TABS)
    assert (tabs["status"], tabs["confidence"], tabs["sessions"]) == ("pending", "medium", 3)
    assert lesson_with(history, "French")["status"] == "pending"


def test_a_fix_verified_three_times_promotes_itself(history):
    fix = lesson_with(history, "uv run pytest")
    assert (fix["status"], fix["origin"], fix["sessions"]) == ("promoted", "verified", 3)


def test_only_those_three_promote_themselves(history):
    assert history.column("select count(*) from learnings where status = 'promoted'") == [3]
    assert set(history.column("select actor || ' ' || action from decisions")) == {"harvest promote"}
    assert len(lessons_with(history, "add this to CLAUDE.md")) == 3  # Each "this" is something else.


def test_stale_and_known_lessons_skip_review(history):
    stale = lesson_with(history, LINTER)
    (known,) = history.sql("from learnings where known")
    assert (stale["stale"], stale["confidence"]) == (True, "high")
    assert known["known_in"] == f"{history.user_home}/documented/CLAUDE.md:3"
    queue = history.column("select learning_id from review_queue")
    assert lesson_with(history, "four spaces")["learning_id"] in queue  # Its project rests.
    assert not {stale["learning_id"], known["learning_id"]} & set(queue)
    assert [card["learning"]["learning_id"] for card in history.json("review", "--limit", 99)] == queue
    assert LINTER in history.harvest("review", "--stale", "--limit", 99).stdout


def test_a_lesson_of_no_known_project_reaches_none(history):
    lesson = lesson_with(history, "sign your commits")
    assert lesson["project"].startswith("unresolved:")
    assert lesson["status"] == "pending"
    assert "--project PATH or --user" in history.harvest("promote", lesson["learning_id"], exit_code=1).stderr
    assert "sign your" not in history.harvest("lessons", "--project", "/home/ada/blog").stdout


def test_why_gives_the_words_the_file_and_the_line(history):
    shown = history.harvest("why", in_orchard(history, "always use pnpm")["learning_id"]).stdout
    for number in range(3):
        assert f"{history.user_home / saying(f'pnpm {number}', '').path}:3\n" in shown
    assert "Finished the task pnpm 1." in shown
    assert "promote by harvest: you said it in 3 sessions" in shown


def test_search_finds_any_wording_and_takes_words_literally(history):
    found = history.json("search", "INSTEAD", "pnpm", "--project", "/home/ada/orchard")
    assert [lesson["learning_id"] for lesson in found] == [in_orchard(history, "always use pnpm")["learning_id"]]
    assert history.json("search", "%' or 1=1 --") == []


def test_a_lesson_of_several_projects_can_go_to_user_scope_and_back(history):
    before = history.sql("select learning_id, project, status, sessions from learnings")
    tabs = in_orchard(history, TABS)
    assert (tabs["also_in"], tabs["offer_user_scope"]) == (["/home/ada/blog"], True)

    history.harvest("promote", tabs["learning_id"], "--user")
    everywhere = lesson_with(history, TABS)
    assert (everywhere["project"], everywhere["status"], everywhere["sessions"]) == (None, "promoted", 4)

    history.harvest("undo")
    assert history.sql("select learning_id, project, status, sessions from learnings") == before


def test_a_changed_rule_file_is_noticed_by_the_next_run(history):
    (known,) = history.column("select learning_id from learnings where known")
    history.put("documented/CLAUDE.md", "# Rules\n\n- Always use npm, never pnpm.\n")
    history.harvest("run")
    lesson = history.json("why", known)["learning"]
    assert (lesson["known"], lesson["status"]) == (False, "promoted")
    assert history.json("run")["mined"] is None


def test_verify_notices_a_damaged_archive(history):
    assert history.json("verify")["quotes"] == history.column("select count(*) from evidence")[0]
    (transcript,) = history.column("select transcript_id from candidates where text like '%never pnpm%'")
    (archived,) = [path for path in history.home.archive.rglob("*") if transcript in str(path) and path.is_file()]
    archived.write_bytes(archived.read_bytes()[:20])
    report = history.harvest("verify", exit_code=1).stdout
    assert f"{saying('npm', '').id}.jsonl:3: the archive does not hold that turn" in report
    assert "1 mismatch." in report
