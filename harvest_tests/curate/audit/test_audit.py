"""`harvest audit` on one repository, from no set-up to the written diff. The tests run in order."""

import os
import shutil
from pathlib import Path

import pytest

from harvest_assets.curate.audit.report import audit
from harvest_assets.deliver.sweep import Sweep
from harvest_assets.models.hub import EMBEDDER, NLI
from harvest_assets.store.own_output import marked
from harvest_tests.support.repository import commit
from harvest_tests.support.sessions import Session, days_ago
from harvest_tests.support.terminal import CLEAR_LINE, Terminal

RULES = f"""# Orchard

- Use pnpm, never npm.
- Rebuild the icons with `tools/icons.sh`.
- Prefix every command with `turbo-wrap`.
- Do not use `pytest`; run `uv run pytest`.

{marked("- Never log card numbers.")}
"""
LATER_RULE = "\nAlways squash commits before you merge a branch.\n"
SAID = {
    "ignored": ["we use pnpm here, never npm", "Always use pnpm, not npm.", "don't use npm in this repo, use pnpm"],
    "missing": [
        "Never deploy to staging on Fridays, the QA team is away.",
        "no, we don't deploy to staging on a Friday",
        "remember: no staging deploys on Fridays \x1b[2J",
        "Staging deploys must never happen on Fridays.",
    ],
    "unwanted": ["Always write the changelog in Latin.", "the changelog must be written in Latin, always"],
    "written since": ["Always squash the commits before merging.", "squash your commits before you merge, always"],
    "exported": ["Never log card numbers.", "don't ever write card numbers to the log"],
}
TASKS = ["Add a footer.", "Why is the total off?", "Speed up search.", "Translate the menu.", "Crop the logo."]


def failing(session):
    session.runs("turbo-wrap cargo build", "error: unrecognized subcommand 'cargo'", 2).runs("cargo build", "Finished")
    session.runs("pytest", "bash: pytest: command not found", 127)
    return session.runs("uv run pytest", "3 passed")


@pytest.fixture(scope="module")
def project(shared_box):
    folder = shared_box.put("orchard/CLAUDE.md", RULES.replace("\n", "\r\n")).parent
    commit(folder, days_ago(40))
    commit(shared_box.put("orchard/CLAUDE.md", (RULES + LATER_RULE).replace("\n", "\r\n")).parent, days_ago(1))
    for number, text in enumerate(text for texts in SAID.values() for text in texts):
        session = Session(text, str(folder), days_ago(20 - number))
        task = TASKS[number] if number < len(TASKS) else "hi"
        shared_box.save((failing(session) if number < 3 else session).says(task).replies("Done.").says(text))
    shared_box.save(Session("other", "/srv/client").says("Hush."))
    return folder


@pytest.fixture(autouse=True)
def no_editor(monkeypatch):
    for name in ("EDITOR", "VISUAL"):
        monkeypatch.delenv(name, raising=False)


def findings(box, project):
    return box.json("audit", "--project", project)


def test_without_a_terminal_nothing_is_tracked_and_the_files_are_still_judged(shared_box, project):
    done = shared_box.harvest("audit", "--project", project)
    assert f"harvest track {project}" in done.stderr and "It names tools/icons.sh" in done.stdout
    assert f"about {(len(RULES + LATER_RULE) + 3) // 4} tokens in every session of Claude Code" in done.stdout
    assert shared_box.sql("from sessions") == []
    assert (
        "is no folder" in shared_box.harvest("audit", "--project", project / "typo/..x/../../../no", exit_code=1).stderr
    )


def test_it_asks_to_track_one_project_and_needs_only_the_embedding_model(shared_box, project, monkeypatch, tmp_path):
    cache, name = Path(os.environ["HF_HOME"], "hub"), f"models--{EMBEDDER.repository.replace('/', '--')}"
    shutil.copytree(cache / name, tmp_path / "hub" / name)
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with Terminal(shared_box, "audit", cwd=project) as terminal:
        assert f"read its {sum(map(len, SAID.values()))} sessions" in terminal.type("[Y/n]", "y")
        assert "Found: 2 missing" in terminal.answer("q")
    assert shared_box.column("select distinct project from sessions") == [str(project)]
    assert len(list((tmp_path / "hub").glob("models--*"))) == 1
    assert f"{NLI.repository} (292 MB) is not downloaded yet" in shared_box.harvest("status").stdout


def test_the_findings(shared_box, project):
    found = findings(shared_box, project)
    lines = [(row["finding"], row["line"], row["sessions"]) for row in found if row["line"]]
    assert sorted(lines) == [("ignored", 3, 3), ("ignored", 6, 3), ("outdated", 4, 0), ("outdated", 5, 3)]
    friday, latin = [row for row in found if row["finding"] == "missing"]
    assert "Friday" in friday["text"] and "Latin" in latin["text"]
    assert len(friday["quotes"]) == 3 and all(quote["quote"] in str(SAID) for quote in latin["quotes"])
    assert "\x1b" not in shared_box.harvest("audit", "--project", project).stdout
    assert (project / "CLAUDE.md").read_bytes().decode() == (RULES + LATER_RULE).replace("\n", "\r\n")


def test_review_shows_an_ignored_lesson_and_hides_one_that_was_written_since(shared_box, project):
    shown = " ".join(shared_box.harvest("review", "--project", project).stdout.split())
    assert "it still came up in 3 sessions" in shown and "Use pnpm, never npm." in shown
    assert "squash" not in shown
    assert shared_box.column("select distinct known_in from learnings where known") == [f"{project}/CLAUDE.md:12"]


def test_a_declined_diff_writes_nothing(shared_box, project):
    before = (project / "CLAUDE.md").read_bytes()
    with Terminal(shared_box, "audit", cwd=project) as terminal:
        terminal.answer("y")
        terminal.answer("q")
        assert "`turbo-wrap cargo` fails" in terminal.type("Write this?", "n")
    assert (project / "CLAUDE.md").read_bytes() == before


def test_one_sweep_settles_each_finding_for_good(shared_box, project):
    with Terminal(shared_box, "audit", cwd=project) as terminal:
        assert "turbo-wrap" in terminal.answer("y")
        terminal.answer("y")
        for _ in range(2):
            card = terminal.read_until("CLAUDE.md:")
            terminal.answer("e" if "pnpm" in card.rpartition("IGNORED")[2] else "g")
            if "pnpm" in card.rpartition("IGNORED")[2]:
                terminal.type("New wording", " Delete any package-lock.json.")
            else:
                terminal.type("Stop the command", "")
                terminal.type("in its place", "")
                terminal.type("[Y/n]", "y")
        assert "it is not in your CLAUDE.md. Add it?" in terminal.answer("e")
        terminal.type("New wording", f"{CLEAR_LINE}No staging deploys on Fridays; ask @qa.")
        terminal.answer("y")
        terminal.answer("r")
        assert "-- Rebuild the icons" in terminal.type("Write this?", "y")

    expected = RULES.replace("- Rebuild the icons with `tools/icons.sh`.\n", "") + LATER_RULE
    expected = expected.replace("never npm.", "never npm. Delete any package-lock.json.")
    expected = expected.replace("`turbo-wrap`.", "`turbo-wrap`. Run `cargo` without it: `turbo-wrap cargo` fails.")
    expected += "\n## Rules from earlier sessions\n\n- No staging deploys on Fridays; ask `@qa.`\n"
    assert (project / "CLAUDE.md").read_bytes().decode() == expected.replace("\n", "\r\n")
    assert [(guard["wrong"], guard["right"]) for guard in shared_box.json("guard")] == [("pytest", "uv run pytest")]
    delivered = [row["text"] for row in shared_box.json("impact") if row["delivered_at"]]
    assert delivered == ["No staging deploys on Fridays; ask @qa."]
    assert findings(shared_box, project) == []


def test_a_rule_that_is_taken_out_again_is_missing_and_a_rejected_line_frees_its_lesson(shared_box, project):
    shared_box.put("orchard/CLAUDE.md", RULES + LATER_RULE)
    with Terminal(shared_box, "audit", cwd=project) as terminal:
        assert "It asks for `turbo-wrap`" in terminal.answer("r")
        terminal.answer("q")
    found = findings(shared_box, project)
    assert [row["line"] for row in found if row["finding"] == "outdated"] == [4]
    assert any(row["finding"] == "missing" and "Fridays" in row["text"] for row in found)
    assert any(row["learning_id"] and "turbo-wrap" in row["text"] for row in found)
    assert shared_box.column("select withdrawn_at is not null from deliveries") == [True]


def test_a_rewording_is_not_delivered_by_the_line_that_holds_the_old_words(shared_box, project):
    sweep = Sweep(shared_box.home)
    [friday] = [found for found in audit(shared_box.home, str(project)).findings if "Fridays" in found.text]
    key = sweep.accept(friday).learning_id
    sweep.write(sweep.plan())
    assert shared_box.json("impact", key)[0]["delivered_at"]
    shared_box.harvest("edit", key, "Staging is frozen on Fridays.")
    assert shared_box.json("impact", key)[0]["delivered_at"] is None
