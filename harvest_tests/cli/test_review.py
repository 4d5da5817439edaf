"""The review dialogue, on a real pseudo-terminal."""

from harvest_assets.curate.own_lessons import add_lessons
from harvest_tests.support.sessions import PROJECT
from harvest_tests.support.terminal import Terminal


def test_one_key_decides_each_card(box, monkeypatch):
    for name in ("EDITOR", "VISUAL"):
        monkeypatch.delenv(name, raising=False)
    box.harvest("add", "Always use pnpm, never npm.", "--project", PROJECT)
    box.harvest("add", "Always use npm, never pnpm.", "--project", PROJECT)
    proposed = [
        "Dates are stored in UTC.",
        "Keep functions short.",
        "Logs never hold card numbers.",
        "Squash on merge.",
    ]
    add_lessons(box.home, proposed, PROJECT, proposed_by="claude")
    queue = box.column("select learning_id from review_queue")

    with Terminal(box, "review") as terminal:
        assert "Always use pnpm, never npm. (promoted, said 20" in terminal.answer("y")
        terminal.answer("e")
        terminal.type("New wording", " No exceptions.")
        assert "2/5" in terminal.answer("p")
        for key in "rsq":
            terminal.answer(key)
        assert "Promoted, and in no file: 2 lessons" in terminal.read_until("Waiting for review: 2.")

    lessons = {row["learning_id"]: row for row in box.sql("from learnings")}
    assert [lessons[key]["status"] for key in queue] == ["promoted", "promoted", "rejected", "pending", "pending"]
    assert lessons[queue[1]]["text"] in [f"{text} No exceptions." for text in proposed]
    assert box.column("select text from learnings where status = 'superseded'") == ["Always use pnpm, never npm."]


def test_a_key_joins_two_lessons_and_the_next_rule_goes_under_the_same_heading(box):
    rules = box.put("shop/AGENTS.md", "## Rules from earlier sessions\n\n- Be brief.\n\n## Layout\n\nFlat.\n")
    add_lessons(box.home, ["Dates are stored in UTC.", "Keep functions short."], str(rules.parent), "claude")
    with Terminal(box, "review") as terminal:
        assert "not in your AGENTS.md" in terminal.answer("j")
        terminal.type("Enter for none)", "1")
        terminal.answer("y")
        assert "2/2" not in terminal.type("Write this?", "y")
    [text] = box.column("select text from learnings")
    assert rules.read_text() == f"## Rules from earlier sessions\n\n- Be brief.\n- {text}\n\n## Layout\n\nFlat.\n"
