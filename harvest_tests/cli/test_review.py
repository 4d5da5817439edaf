"""The review dialogue, on a real pseudo-terminal."""

import os
import pty
import select
import termios
import time

from harvest_assets.curate.own_lessons import add_lessons
from harvest_tests.support.sessions import PROJECT

PATIENCE_SECONDS = 120


class Terminal:
    def __init__(self, box, *arguments):
        self.descriptor, child = pty.openpty()
        self.process = box.spawn(*arguments, stdin=child, stdout=child, stderr=child, start_new_session=True)
        os.close(child)

    def read_until(self, text):
        shown = b""
        while text.encode() not in shown:
            assert select.select([self.descriptor], [], [], PATIENCE_SECONDS)[0], shown
            shown += os.read(self.descriptor, 1)
        return shown.decode()

    def answer(self, key):
        """Returns the card. A key that comes before the terminal waits for one is discarded."""
        card = self.read_until("[q] quit")
        while termios.tcgetattr(self.descriptor)[3] & termios.ICANON and self.process.poll() is None:
            time.sleep(0.01)
        os.write(self.descriptor, key.encode())
        return card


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

    terminal = Terminal(box, "review")
    try:
        assert "Always use pnpm, never npm. (promoted" in terminal.answer("p")
        terminal.answer("e")
        terminal.read_until("New wording")
        os.write(terminal.descriptor, b"Rebase, and do not merge.\n")
        assert "2/5" in terminal.answer("p")
        for key in "rsq":
            terminal.answer(key)
        terminal.read_until("Waiting for review: 2.")
        assert terminal.process.wait(PATIENCE_SECONDS) == 0
    finally:
        terminal.process.kill()
        os.close(terminal.descriptor)

    lessons = {row["learning_id"]: row for row in box.sql("from learnings")}
    assert [lessons[key]["status"] for key in queue] == ["promoted", "promoted", "rejected", "pending", "pending"]
    assert lessons[queue[1]]["text"] == "Rebase, and do not merge."
    assert box.column("select text from learnings where status = 'superseded'") == ["Always use pnpm, never npm."]
