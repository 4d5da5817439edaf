"""Adds a last paragraph to a text, and takes one out with the blank line that came with it."""

import re

from harvest_assets.deliver.editing.change import newline_of


def appended(text: str, paragraph: str) -> str:
    """The text's own ending moves behind the paragraph, so a file without a last newline stays without one."""
    newline = newline_of(text)
    lines = paragraph.replace("\n", newline)
    if not text:
        return lines + newline
    end = len(text) - (2 if text.endswith("\r\n") else text.endswith("\n"))
    return text[:end] + 2 * newline + lines + text[end:]


def without_span(text: str, start: int, end: int) -> str:
    if not start:
        return re.sub(r"\A\r?\n", "", text[end:])
    gap = re.search(r"(?:\r?\n){0,2}\Z", text[max(start - 4, 0) : start])
    return text[: start - len(gap[0] if gap else "")] + text[end:]
