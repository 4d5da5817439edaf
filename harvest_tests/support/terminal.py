"""A command on a real pseudo-terminal."""

import os
import pty
import select
import termios
import time

PATIENCE_SECONDS = 120
CLEAR_LINE = "\x15"


class Terminal:
    def __init__(self, box, *arguments, **options):
        self.descriptor, child = pty.openpty()
        termios.tcsetwinsize(child, (50, 200))
        self.process = box.spawn(*arguments, stdin=child, stdout=child, stderr=child, start_new_session=True, **options)
        os.close(child)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        try:
            assert failure or self.process.wait(PATIENCE_SECONDS) == 0
        finally:
            self.process.kill()
            os.close(self.descriptor)

    def read_until(self, text):
        shown = b""
        while text.encode() not in shown:
            assert select.select([self.descriptor], [], [], PATIENCE_SECONDS)[0], shown
            try:
                shown += os.read(self.descriptor, 1)
            except OSError:
                raise AssertionError(f"It ended before {text!r}: {shown.decode()}") from None
        return " ".join(shown.decode().split())

    def answer(self, key):
        """Returns the card. A key that comes before the terminal waits for one is discarded."""
        card = self.read_until("[q] quit")
        while termios.tcgetattr(self.descriptor)[3] & termios.ICANON and self.process.poll() is None:
            time.sleep(0.01)
        os.write(self.descriptor, key.encode())
        return card

    def type(self, question, words):
        """Returns what came before the question."""
        shown = self.read_until(question)
        os.write(self.descriptor, f"{words}\r".encode())
        return shown
