"""Lessons as rule files and skills."""

import re

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from harvest_assets.deliver.governed import governed_paths
from harvest_assets.deliver.lesson_text import bullet
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.own_output import BEGIN, END, PLACEHOLDER, marked, without_own_output
from harvest_tests.support.promoted import files_under, repository, seed

PNPM = "Install packages with `pnpm`, never npm."
SCHEMA = "Never edit src/schema.ts by hand."
PERSONAL = "Answer me in Dutch."


@pytest.fixture
def project(box):
    folder = repository(box)
    (folder / "src").mkdir()
    (folder / "src/schema.ts").touch()
    seed(box.home, folder, PNPM, SCHEMA)
    seed(box.home, None, PERSONAL)
    return folder


def export(box, project, *arguments, **options):
    return box.harvest("export", *arguments, "--project", project, **options)


def frontmatter(path):
    return yaml.safe_load(path.read_text().split("---\n")[1])


def test_a_lesson_about_a_file_is_scoped_to_it_and_the_users_own_stay_out_of_the_repository(box, project):
    export(box, project, "rules")
    export(box, project, "rules", "--to", "cursor")
    export(box, project, "skill")
    [claude], [cursor] = project.glob(".claude/rules/harvest-*.md"), project.glob(".cursor/rules/harvest-*.mdc")
    assert frontmatter(claude) == {"paths": ["src/schema.ts"]} and SCHEMA in claude.read_text()
    assert (frontmatter(cursor)["globs"], frontmatter(cursor)["alwaysApply"]) == ("src/schema.ts", False)
    assert frontmatter(project / ".cursor/rules/harvest.mdc")["alwaysApply"] is True
    assert PNPM in (project / ".claude/rules/harvest.md").read_text()
    assert frontmatter(project / ".claude/skills/project-lessons/SKILL.md")["name"] == "project-lessons"
    assert not any(b"Dutch" in content for content in files_under(project).values() if content)
    box.harvest("export", "rules", "--user")
    assert re.findall("^- (.*)", (box.user_home / ".claude/rules/harvest.md").read_text(), re.M) == [PERSONAL]


@pytest.mark.parametrize(
    ("lesson", "paths"),
    [
        ("Follow every step of docs/DB.md whenever you change a table.", None),
        ("Read docs/DB.md first.", None),
        ("Add a line to docs/DB.md with each migration.", None),
        ("Never change a table without reading docs/DB.md.", None),
        ("Never edit docs/DB.md. Deploy on Mondays.", None),
        ("Never touch docs/DB.md or docs/NEW.md.", None),
        ("When editing Next.js pages, keep them static.", None),
        ("Keep queries short.", None),
        ("Never edit docs/DB.md or any secret.", None),
        ("Before you edit `src/schema.ts`, read docs/DB.md.", ["src/schema.ts"]),
        ("Don't modify anything under docs/ or src/schema.ts.", ["docs/**", "src/schema.ts"]),
        ("In *.sql, keywords are upper case.", ["**/*.sql"]),
        ("docs/DB.md is generated. Run `make docs`.", ["docs/DB.md"]),
    ],
)
def test_a_rule_is_scoped_by_the_files_that_it_governs_or_not_at_all(box, lesson, paths):
    project = repository(box)
    for name in ("docs/DB.md", "src/schema.ts"):
        (project / name).parent.mkdir()
        (project / name).touch()
    seed(box.home, project, lesson, files=[f"{project}/src/schema.ts"])
    export(box, project, "rules")
    [file] = project.glob(".claude/rules/*")
    assert (frontmatter(file)["paths"] if file.name != "harvest.md" else None) == paths


WORDS = ["a.ts", "src/", "./", "..", "/", "*", "`", ", ", " or ", " ", "\n", '"', "{", ":", "é"]


@given(st.sampled_from(["Never edit ", "In ", "If you change "]), st.lists(st.sampled_from(WORDS), max_size=8))
def test_a_governed_path_stays_inside_the_project_and_is_inert_in_frontmatter(opening, words):
    for path in governed_paths(f"{opening}{''.join(words)}, stop."):
        assert re.fullmatch(r"[\w.*][\w./+*-]*", path, re.ASCII) and ".." not in path


def test_a_block_touches_no_byte_outside_it_and_omits_what_the_file_says(box, project):
    original = b"\xef\xbb\xbf# Orchard  \r\n\r\n- Install packages with pnpm, not npm\r\n"
    (agents := project / "AGENTS.md").write_bytes(original)
    (project / "CLAUDE.md").symlink_to("AGENTS.md")
    assert f"+- {SCHEMA}" in export(box, project, "rules", "--to", "AGENTS.md", "--dry-run").stdout
    assert agents.read_bytes() == original and box.json("export", "list") == []
    assert "say them already: 1" in export(box, project, "rules", "--to", "AGENTS.md").stderr
    assert agents.read_bytes().startswith(original) and agents.read_text().count("pnpm") == 1
    agents.write_bytes(edited := agents.read_bytes() + b"Mine too\r\n")
    assert "0 files changed" in export(box, project, "rules", "--to", "CLAUDE.md").stdout
    assert agents.read_bytes() == edited
    box.harvest("export", "remove", agents)
    assert agents.read_bytes() == original + b"Mine too\r\n" and (project / "CLAUDE.md").is_symlink()


def test_a_projects_lessons_go_to_no_file_that_other_projects_read(box, project):
    (project / "AGENTS.md").symlink_to(profile := box.put(".profile", "umask 077"))
    assert "A link leads out" in export(box, project, "rules", "--to", "AGENTS.md", exit_code=1).stderr
    seed(box.home, box.user_home, PNPM)
    assert "in every project" in export(box, box.user_home, "rules", exit_code=1).stderr
    assert profile.read_text() == "umask 077" and not (box.user_home / ".claude/rules").exists()


def test_rule_files_follow_a_decision_without_a_run(box, project):
    key = box.json("add", "Tag every release.", "--project", project)[0]["learning_id"]
    export(box, project, "rules")
    rules = project / ".claude/rules/harvest.md"
    box.harvest("reject", key)
    assert "Tag every release." not in rules.read_text()
    box.harvest("undo")
    assert "Tag every release." in rules.read_text()


def test_the_cap_keeps_the_strongest(box, project):
    seed(box.home, project, *(f"Service {name} logs in logfmt." for name in range(40)))
    seed(box.home, project, "Tag every release.", sessions=5)
    assert "Left out by the cap of 150 tokens" in export(box, project, "rules", "--max-tokens", 150).stderr
    written = "".join(path.read_text() for path in project.glob(".claude/rules/*"))
    assert 400 < len(written) <= 4 * 150 and "Tag every release." in written


@pytest.mark.parametrize(
    ("name", "content", "target", "reason"),
    [
        (".claude/rules/harvest.md", "Pick apples in October.", "claude", "was not written by Harvest"),
        ("AGENTS.md", f"{BEGIN}\nMine", "AGENTS.md", "damaged markers from line 1"),
        ("AGENTS.md", "Mine", "CLAUDE.md", "would hide AGENTS.md"),
    ],
)
def test_what_is_in_the_way_is_left_alone(box, project, name, content, target, reason):
    (project / name).parent.mkdir(parents=True, exist_ok=True)
    (project / name).write_text(content)
    before = files_under(project)
    assert reason in export(box, project, "rules", "--to", target, exit_code=1).stderr
    assert files_under(project) == before and box.json("export", "list") == []


def test_it_warns_when_codex_would_not_read_the_block(box, project):
    (project / "AGENTS.md").write_text("word\n" * 7000)
    (project / "AGENTS.override.md").touch()
    warnings = export(box, project, "rules", "--to", "AGENTS.md").stderr
    assert "over 32 KiB" in warnings and "AGENTS.override.md" in warnings


def test_repository_files_name_no_private_folder(box, project):
    seed(box.home, project, f"Copy {project}/tools/env from /home/ada/secrets first.")
    export(box, project, "skill")
    assert "Copy tools/env from `~/secrets` first" in next(project.rglob("SKILL.md")).read_text()


def test_a_skill_runs_and_substitutes_nothing(box, project):
    seed(box.home, project, "Try !`date` or `go!` then `echo $0 \\$1` with $ARGUMENTS and ```! ls")
    export(box, project, "skill")
    text = next(project.rglob("SKILL.md")).read_text()
    assert "!`" not in text and "```!" not in text
    assert re.findall(r"(\\*)\$(?:\d|ARGUMENTS)", text) == ["\\"] * 3


def test_an_exported_lesson_counts_from_its_export_until_it_leaves(box, project):
    def stays():
        with open_ledger(box.home) as ledger:
            return [tuple(row) for row in ledger.execute("SELECT channel, delivered_at, withdrawn_at FROM deliveries")]

    export(box, project, "rules")
    first = stays()
    export(box, project, "rules")
    assert stays() == first and [(channel, left) for channel, _, left in first] == [("rules", None)] * 2
    (rules := project / ".claude/rules/harvest.md").write_text(rules.read_text() + "Mine\n")
    box.harvest("export", "remove", project / ".claude/rules")
    assert all(left > since for _, since, left in stays())
    assert files_under(project / ".claude/rules") == {"harvest.md": b"Mine\n"}


def test_a_block_that_was_cut_short_is_not_mined_either():
    cut = marked(f"# Lessons\n{bullet(PNPM)}").removesuffix(END)
    assert without_own_output(f"See\n{cut}\nUse tabs.") == f"See\n{PLACEHOLDER}\nUse tabs."


PIECES = ["`", "``", " ", "\n", "@x", "a", "# ", "<b>", "[a](b)", "http://a", "\\", "*", BEGIN, END, "\x1b", "1."]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_lesson_is_one_item_of_plain_text_and_code(text):
    item = bullet(f"{text} z")
    *opening, inline, _, _, _ = MarkdownIt().parse(item)
    assert [token.type for token in opening] == ["bullet_list_open", "list_item_open", "paragraph_open"]
    assert {child.type for child in inline.children} <= {"text", "code_inline"}
    assert not any(re.search(r"(?<!\S)@", child.content) for child in inline.children if child.type == "text")
    assert without_own_output(f"before {marked(item)} after") == f"before {PLACEHOLDER} after"
