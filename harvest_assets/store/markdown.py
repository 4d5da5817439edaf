"""Untrusted text in Markdown. It renders as the text that it is: no link, image, HTML, heading or table cell."""

import re

from harvest_assets.store.phrases import plain

_MARKUP = re.compile(
    r"""[\\`*\[\]<|~$]
      | (?<![^\W_])_ | _(?![^\W_])  # Inside a word, an underscore is no emphasis.
      | &(?=\#?\w+;)
      | (?<!\S)\#                   # A heading, or a tag in Obsidian.
      | (?<=%)% | (?<==)=           # Obsidian's comments and highlights.
      | :(?=//) | (?<=www)\.        # GitHub makes links of bare addresses.
      | ^[>+=-]""",
    re.VERBOSE | re.IGNORECASE,
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
_SKILL_COMMAND = re.compile("(?<=!)`|(?<=```)!")
_SKILL_PLACEHOLDER = re.compile(r"\\*\$(?=\d|ARGUMENTS)")
CODE_SPAN = re.compile("(?<!`)`([^`\n]+)`(?!`)")


def inline(text: str) -> str:
    """One line of prose, for a paragraph, a list item, a heading or a table cell."""
    return _escape(_one_line(text))


def prose(text: str) -> str:
    """Like `inline`, but what stands between backticks stays a code span."""
    pieces = CODE_SPAN.split(_one_line(text))
    escaped = (f"`{piece}`" if number % 2 else _escape(piece) for number, piece in enumerate(pieces))
    return "".join(escaped)


def code(text: str) -> str:
    """One line as a code span. Not for a table cell, where `|` would still end the cell."""
    line = _one_line(text)
    fence, padding = _fence(line, 1), " " if not line or "`" in (line[0], line[-1]) else ""
    return f"{fence}{padding}{line}{padding}{fence}"


def block(text: str) -> str:
    """Any number of lines, as a fenced block that none of them can close."""
    lines = plain(text).strip("\n")
    fence = _fence(lines, 3)
    return f"{fence}text\n{lines}\n{fence}"


def inert_in_a_skill(page: str) -> str:
    """Loading a skill runs !`command`, and replaces $0 and $ARGUMENTS unless exactly one backslash precedes them."""
    return _SKILL_PLACEHOLDER.sub(r"\\$", _SKILL_COMMAND.sub(r" \g<0>", page))


def _escape(line: str) -> str:
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", line))


def _one_line(text: str) -> str:
    return " ".join(plain(text).split())


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
