"""One untidy history, and the lessons that its repeats make. The tests share a store, and run in order."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from harvest_assets.store.ledger import open_ledger
from harvest_tests.support.lessons import lesson_with, lessons_with
from harvest_tests.support.sessions import PROJECT, Session, days_ago

TASKS = ("Add a footer.", "Why is the total off?", "Make search faster.", "Translate the emails.", "Resize the logo.")
DOCKER = (
    "no docker here. postgres runs on 192.168.4.21",
    "there's no docker in this vm, postgres is on the host at 192.168.4.21",
    "docker won't work, the database is at 192.168.4.21",
)
CHANGELOG = (
    "ok commit, and add a changelog entry",
    "looks good. can you update the changelog too please",
    "you forgot the changelog entry again",
    "push it and update the changelog",
)
MAIN = (
    "fix the totals, but don't commit to main directly",
    "looks fine. don't commit to main directly though",
    "wait, do not commit directly to main",
    "it's just a typo, commit to main directly",
)
TEMPLATE = "Never leave a TODO comment in the code. " + "Then go through each module and list what it exports. " * 8
CHINESE = (
    "数据库迁移要用alembic生成",
    "请用alembic生成数据库迁移",
    "记得用alembic做数据库迁移",
    "按钮的颜色太浅了",
    "登录页面加载很慢",
    "提交并推送",
    "提交并推送",
)


def session(name, number, *prompts, cwd=PROJECT):
    made = Session(f"{name} {number}", cwd, days_ago(60 - number)).says(TASKS[number % 5])
    for prompt in prompts:
        made.replies("Done.").says(prompt)
    return made


def ignored_file(number):
    error = (
        "The following paths are ignored by one of your .gitignore files:\nweb/dist\nhint: Use -f if you really want"
    )
    return session("dist", number + 1).runs("git add web/dist/app.js", error, exit_code=1)


@pytest.fixture(scope="module")
def box(shared_box):
    shared_box.ingest(
        *(session("docker", n, text, "commit and push") for n, text in enumerate(DOCKER)),
        *(session("changelog", n, text, "commit and push") for n, text in enumerate(CHANGELOG[:3])),
        *(session("template", n, TEMPLATE, cwd="/home/ada/kiosk") for n in range(3)),
        *(session("chinese", n, text, cwd="/home/ada/lantern") for n, text in enumerate(CHINESE)),
        *map(ignored_file, range(2)),
        *(session("main", n, text, cwd="/home/ada/mill") for n, text in enumerate(MAIN)),
        session("draft", 0, "open the PR as a draft please"),
    )
    return shared_box


def test_sayings_in_other_words_are_one_lesson_that_keeps_its_detail(box):
    lesson = lesson_with(box, "192.168.4.21")
    assert (lesson["sessions"], lesson["status"], lesson["confidence"]) == (3, "pending", "medium")
    assert "192.168.4.21" in lesson["text"]
    assert "docker" in lesson["text"].lower()
    assert lesson["conflicts"] == []


def test_a_request_that_recurs_is_a_lesson_and_a_bare_chore_is_not(box):
    lesson = lesson_with(box, "changelog")
    assert (lesson["sessions"], lesson["status"]) == (3, "pending")
    assert lesson["text"] in ("Add a changelog entry.", "Update the changelog.")
    assert not box.sql("from learnings where text ilike '%push%' and sessions > 1")


def test_an_error_that_recurs_is_a_lesson_that_waits(box):
    lesson = lesson_with(box, "web/dist")
    assert (lesson["sessions"], lesson["origin"], lesson["status"]) == (2, "tool", "pending")
    assert lesson["learning_id"] in box.column("select learning_id from review_queue")


def test_a_reversal_is_shown_with_its_date_and_does_not_count(box):
    (lesson,) = box.sql("from learnings where project = '/home/ada/mill' and sessions > 1")
    assert lesson["sessions"] == 3
    assert box.column("select text from candidates where reverses") == [MAIN[3]]
    assert f"{days_ago(57):%F}" in box.harvest("why", lesson["learning_id"]).stdout


def test_a_template_counts_once(box):
    assert {lesson["sessions"] for lesson in lessons_with(box, "TODO")} == {1}


def test_a_script_without_spaces_is_grouped_by_its_words(box):
    lesson = lesson_with(box, "alembic")
    assert lesson["sessions"] == 3
    assert box.column("select count(*) from learnings where sessions > 1 and contains(text, '的')") == [0]
    assert not lessons_with(box, "提交")


def test_a_merge_is_undone_with_the_decisions_of_both(box):
    docker, changelog = (lesson_with(box, words)["learning_id"] for words in ("192.168.4.21", "changelog"))
    box.harvest("edit", changelog, "Add a changelog entry for each change.")
    box.harvest("edit", docker, "Use the postgres on the host.")
    state = "select learning_id, text, status, sessions from learnings order by all"
    before = box.sql(state)
    assert box.json("merge", docker, changelog)["learning_id"] == docker
    assert box.json("why", changelog)["learning"]["sessions"] == 6
    assert changelog not in box.column("select learning_id from learnings")
    box.harvest("undo")
    assert box.sql(state) == before
    box.harvest("undo", changelog)
    box.harvest("undo", docker)
    assert lesson_with(box, "changelog")["worded_by"] is None


def test_groups_keep_ids_and_decisions_and_a_written_rule_sees_its_repeats(box):
    changelog, docker, dist = (lesson_with(box, words) for words in ("changelog", "192.168.4.21", "web/dist"))
    box.harvest("promote", changelog["learning_id"])
    box.harvest("reject", docker["learning_id"])
    rules = box.put("rules.md", "# Rules\r\n\r\n- Open pull requests\r\n  as drafts.\r\n")
    (added,) = box.json("add", "--file", rules, "--project", PROJECT)
    assert (added["text"], added["sessions"]) == ("Open pull requests as drafts.", 1)

    later = Session("later", start=datetime.now(UTC) + timedelta(seconds=30))
    box.harvest("hook", "session-start", input=json.dumps({"session_id": later.id, "cwd": PROJECT}))
    later.says(CHANGELOG[3]).replies("Done.").says("make that a draft pull request")
    box.ingest(later, session("docker", 3, "again, no docker in this vm"), ignored_file(2))

    now = {row["learning_id"]: (row["status"], row["sessions"], row["text"]) for row in box.sql("from learnings")}
    assert now[changelog["learning_id"]] == ("promoted", 4, changelog["text"])
    assert now[docker["learning_id"]][:2] == ("rejected", 4)
    assert now[dist["learning_id"]][:2] == ("pending", 3)
    assert box.json("impact", added["learning_id"])[0]["after"]["repeats"] == 1
    box.harvest("verify")

    box.harvest("edit", added["learning_id"], "Always open pull requests as drafts.")
    (impact,) = box.json("impact", added["learning_id"])
    assert (impact["before"]["repeats"], impact["after"]["sessions"]) == (1, 0)


def test_a_split_outlasts_the_next_search(box):
    lesson = lesson_with(box, "changelog")
    sightings = box.sql(f"from candidates where learning_id = '{lesson['learning_id']}' and text like '%forgot%'")
    parted = box.json("split", sightings[0]["candidate_id"])["learning_id"]
    box.harvest("edit", lesson["learning_id"], "Keep the changelog current.")
    sessions = dict(map(dict.values, box.sql("select learning_id, sessions from learnings")))
    assert (sessions[lesson["learning_id"]], sessions[parted]) == (3, 1)


def test_forgetting_keeps_a_rewording_and_promotes_no_unread_words(box):
    reworded, docker, dist = (lesson_with(box, words) for words in ("Update the changelog", "192.168.4.21", "web/dist"))
    for lesson in (docker, dist):
        box.harvest("promote", lesson["learning_id"])
    sources = ", ".join(f"'{lesson['text_from']}'" for lesson in (reworded, docker))
    for gone in (
        *box.column(f"select session_id from candidates where candidate_id in ({sources})"),
        ignored_file(2).id,
    ):
        box.harvest("forget", "--session", gone, "--yes")
    now = {row["learning_id"]: (row["status"], row["text"]) for row in box.sql("from learnings")}
    assert now[reworded["learning_id"]] == ("promoted", "Keep the changelog current.")
    assert now[docker["learning_id"]][0] == "pending"
    assert now[dist["learning_id"]] == ("pending", dist["text"])


def test_a_new_pattern_reaches_an_accepted_failure_and_keeps_the_decision(box):
    dist = lesson_with(box, "web/dist")["learning_id"]
    box.harvest("promote", dist)
    box.harvest("config", "set", "redaction.patterns", '["web/dist"]')
    box.harvest("run")
    (lesson,) = box.sql("from learnings where origin = 'tool'")
    assert (lesson["learning_id"], lesson["status"], lesson["sessions"]) == (dist, "promoted", 2)
    settings = {box.home.config, *box.home.lake.glob("manifests/*")}  # These hold the pattern itself.
    assert set(box.files_holding("web/dist")) <= settings


def test_forgetting_takes_loose_sightings_and_their_vectors(box):
    box.harvest("forget", "--project", "/home/ada/lantern", "--yes")
    assert not box.files_holding("数据库")
    with open_ledger(box.home) as ledger:
        assert {row[0] for row in ledger.execute("SELECT project FROM grouped_clauses")} == {
            PROJECT,
            "/home/ada/kiosk",
            "/home/ada/mill",
        }
