"""`recall`, and the hooks that run it."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harvest_assets.deliver.instructions import Instructions
from harvest_assets.deliver.recall import relevant
from harvest_assets.store.ledger import open_ledger
from harvest_tests.support.promoted import repository, seed

PNPM = "Install packages with pnpm, never npm."
MIGRATIONS = "Database migrations must be reversible."
SCHEMA = "Never edit src/gen/schema.ts by hand."
SPELLING = "Use British spelling in comments."
UNRELATED = [f"The {name} dashboard belongs to another team." for name in ("sales", "uptime", "hiring", "billing")]


@pytest.fixture
def project(box):
    folder = repository(box)
    (folder / "src/gen").mkdir(parents=True)
    (folder / "src/gen/schema.ts").touch()
    seed(box.home, folder, PNPM, MIGRATIONS, SCHEMA)
    seed(box.home, None, SPELLING)
    return folder


def recall(box, project, query, *options):
    return [row["text"] for row in box.json("recall", query, "--project", project, *options)]


def hook(box, name, cwd, session="s1", **fields):
    result = box.harvest("hook", name, input=json.dumps({"session_id": session, "cwd": str(cwd), **fields}))
    assert result.stderr == ""
    context = json.loads(result.stdout)["hookSpecificOutput"]["additionalContext"] if result.stdout else ""
    return {line[2:] for line in context.splitlines() if line.startswith("- ")}


def test_it_matches_stems_within_the_project_and_the_users_scope(box, project):
    seed(box.home, "/srv/blog", "Migrations run by hand.")
    seed(box.home, project, "Migrations are optional.", status="pending")
    assert recall(box, project / "src", "migrate the orders table") == [MIGRATIONS]
    assert recall(box, project, "spelled commenting") == recall(box, "/srv/other", "spelling") == [SPELLING]


@pytest.mark.parametrize(
    "query",
    [
        "",
        "please use it and never do that",
        "bake a cake",
        "orchard",
        "look at the slow database query in the billing job",
    ],
)
def test_common_words_and_a_stray_one_are_no_match(box, project, query):
    seed(box.home, project, "Cache nothing.", files=[f"{project}/cache.py"])
    assert recall(box, project, query) == []


def test_evidence_and_files_raise_a_lesson(box, project):
    once, often, on_file = (f"Retries need {word} backoff." for word in ("linear", "capped", "random"))
    seed(box.home, project, *UNRELATED, once)
    seed(box.home, project, often, sessions=4)
    seed(box.home, project, on_file, sessions=0, files=[f"{project}/net/client.py"])
    assert recall(box, project, "retry backoff") == [often, once, on_file]
    assert recall(box, project, "retry backoff", "--file", "net/client.py")[0] == on_file
    assert recall(box, project, "rename the account field and its getter in gen/schema.ts") == [SCHEMA]


def test_the_budget_drops_whole_lessons_and_says_so(box, project):
    result = box.harvest("recall", "pnpm migrations", "--project", project, "--max-tokens", 15, "--json")
    assert len(json.loads(result.stdout)) == 1 and "Left out by --limit or --max-tokens: 1 lesson" in result.stderr


def test_a_projects_exception_hides_the_users_rule_only_there(box, project):
    [own], [general] = seed(box.home, project, "Indent with tabs."), seed(box.home, None, "Indent with spaces.")
    with open_ledger(box.home) as ledger:
        ledger.execute("INSERT INTO relations VALUES (?, 'supersedes', ?)", (own, general))
    assert recall(box, project, "indent") == ["Indent with tabs."]
    assert recall(box, "/srv/other", "indent") == ["Indent with spaces."]


SPACELESS = {
    "数据库迁移必须可以回滚。": ["给订单表写一个迁移", "回滚"],
    "安装依赖时请使用pnpm，不要用npm。": ["用pnpm装一下", "pnpm", "帮我安装依赖"],
    "コミットメッセージは日本語で書くこと。": ["この変更をコミットして"],
    "배포는 금요일에 하지 마세요.": ["오늘 배포해줘"],
    "ห้ามแก้ไขฐานข้อมูลโดยตรง": ["ช่วยย้ายฐานข้อมูลหน่อย"],
    "Run eslint before pushing.": ["请运行eslint检查"],
    "不要手动修改schema.prisma文件。": ["rename the field and its getter in schema.prisma"],
}


def test_scripts_without_spaces_match_by_parts_and_so_do_latin_words_that_touch_them(box):
    project = repository(box)
    seed(box.home, project, *SPACELESS)
    for lesson, queries in SPACELESS.items():
        assert [recall(box, project, query) for query in queries] == [[lesson]] * len(queries)
    for query in ("请不要使用这个", "今天天气怎么样", "これをしてください", "สวัสดีครับ"):
        assert recall(box, project, query) == []
    assert hook(box, "prompt", project, prompt="给订单表写一个数据库迁移") == {"数据库迁移必须可以回滚。"}


def test_no_query_is_a_syntax_error(box, project):
    @settings(max_examples=60)
    @given(
        st.text()
        | st.lists(st.sampled_from(['"', "NEAR(", "*", "text:", " OR ", "\0", "\ud83d", "a/", "库", "้"])).map("".join)
    )
    def check(noise):
        assert PNPM in [
            lesson.text for lesson in relevant(ledger, f"install pnpm packages {noise}", str(project), [noise])
        ]

    with open_ledger(box.home) as ledger:
        check()


def test_hooks_give_each_lesson_once_in_a_session(box, project):
    assert hook(box, "session-start", project) == {PNPM, MIGRATIONS, SCHEMA, SPELLING}
    assert hook(box, "session-start", project, source="resume") == set()
    assert hook(box, "prompt", project, prompt="install the package, then edit schema.ts") == set()
    assert hook(box, "prompt", project, "s2", prompt="install the date-fns package") == {PNPM}
    assert hook(box, "session-start", box.root, "s3") == {SPELLING}
    assert hook(box, "session-start", box.home.model_calls, "s4") == set()


def test_a_passing_mention_is_recalled_but_not_pushed(box, project):
    seed(box.home, project, rambling := "Exports stream rows in batches, since the terminal froze on large archives.")
    assert recall(box, project, "terminal colour theme") == [rambling]
    seed(box.home, project, "Fill `source_commit` in.", "Flags go last in this repo.", "Quote `*.go` in zsh.")
    for prompt in ("terminal colour theme", "open a terminal", "commit this", "is the repo public?", "count *.go"):
        assert hook(box, "prompt", project, prompt=prompt) == set(), prompt
    assert hook(box, "prompt", project, prompt="add a migration for the orders table") == {MIGRATIONS}


def test_hooks_leave_out_what_the_instruction_files_hold(box, project):
    (project / "AGENTS.md").write_text("* **Always** install packages with `pnpm`,\n  not npm\n")
    box.put(".claude/CLAUDE.md", "@style.md")
    box.put(".claude/style.md", "Be brief. British spelling in all comments.")
    assert hook(box, "session-start", project) == {MIGRATIONS, SCHEMA}
    (project / "CLAUDE.md").write_text("This file hides AGENTS.md.")
    assert hook(box, "session-start", project, "s2") == {MIGRATIONS, PNPM, SCHEMA}
    box.harvest("export", "rules", "--project", project)
    assert hook(box, "session-start", project, "s3") == set()


@pytest.mark.parametrize(
    ("written", "lesson"),
    [
        ("Install packages with npm, never pnpm.", PNPM),
        ("Serve on port 3000.", "Serve on port 8080."),
        ("Run the tests before the linter.", "Run the linter before the tests."),
        ("- Migrations live in the database folder.\n- Deploys must be reversible.", MIGRATIONS),
    ],
)
def test_a_similar_instruction_is_not_the_lesson(written, lesson):
    assert not Instructions([written]).say(lesson)
    assert Instructions([f"{written}\n\n{lesson}"]).say(lesson)


def test_a_delivery_made_while_a_run_writes_is_neither_repeated_nor_lost(box, project):
    with closing(sqlite3.connect(box.home.ledger, isolation_level=None)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert hook(box, "prompt", project, prompt="pnpm") == {PNPM}
        assert hook(box, "prompt", project, prompt="pnpm") == set()
    assert hook(box, "prompt", project, prompt="migration") == {MIGRATIONS}
    rows = box.sql("select text, channel, session_id, d.project from deliveries d join learnings using (learning_id)")
    place = {"channel": "prompt", "session_id": "s1", "project": str(project)}
    assert sorted(rows, key=str) == [{"text": MIGRATIONS, **place}, {"text": PNPM, **place}]


@pytest.mark.parametrize(
    ("arguments", "stdin"),
    [
        ([], "{}"),
        (["prompt", "--nonsense"], ""),
        (["unknown"], '{"session_id": "s", "cwd": "/"}'),
        (["prompt"], b"\xff\x00["),
        (["prompt"], '{"session_id": "s", "cwd": "/", "prompt": 3}'),
        (["session-start"], '{"session_id": null, "cwd": "/"}'),
    ],
)
def test_a_hook_is_silent_on_bad_input(box, project, arguments, stdin):
    assert box.harvest("hook", *arguments, input=stdin).output == ""


def test_a_hook_is_silent_on_a_store_that_is_locked_broken_or_missing(box, project):
    with closing(sqlite3.connect(box.home.ledger, isolation_level=None)) as other:
        other.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        assert hook(box, "session-start", project) == set()
    box.home.ledger.write_bytes(b"not a database" * 100)
    assert hook(box, "session-start", project) == set()
    box.home.ledger.unlink()
    assert hook(box, "session-start", project) == set() and not box.home.ledger.exists()


@pytest.mark.parametrize("arguments", [("recall", "pnpm"), ("hook", "prompt")])
def test_nothing_heavy_is_imported(box, project, arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "harvest_assets", *arguments],
        input=json.dumps({"session_id": "s", "cwd": str(project), "prompt": "pnpm"}),
        cwd=project,
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert PNPM in done.stdout and "click" in imported
    assert imported.isdisjoint({"duckdb", "pydantic", "rich", "numpy", "polars", "dagster"})
