"""The marks on all that Harvest hands to agents, and the removal of marked text from what it reads back."""

import re

BEGIN = "<!-- harvest:begin -->"
END = "<!-- harvest:end -->"
JSON_MARK = "harvest:answer"  # The value of `source`, the first key of every MCP answer.
PLACEHOLDER = "[Harvest's own output]"

_ANSWER = re.compile(rf'\{{\s*\\?"source\\?":\s*\\?"{JSON_MARK}(?:.*\}}|.*)', re.DOTALL)
_LINES_OF_A_BLOCK = re.compile(r"(?:\r?\n(?:(?:#|-|<!--)[^\n]*)?)*+")


def marked(text: str) -> str:
    return f"{BEGIN}\n{text}\n{END}"


def without_own_output(text: str) -> str:
    """A lesson that comes back in a transcript is no new evidence for itself."""
    if "harvest:" not in text:
        return text
    before, *blocks = _ANSWER.sub(PLACEHOLDER, text).split(BEGIN)
    return PLACEHOLDER.join([before, *map(_after_the_block, blocks)])


def _after_the_block(text: str) -> str:
    """One that was cut short ends with its list."""
    _, end, rest = text.partition(END)
    return rest if end else _LINES_OF_A_BLOCK.sub("\n", text, count=1)
