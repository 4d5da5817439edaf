"""The marks on all that Harvest hands to agents, and the removal of marked text from what it reads back."""

import re

BEGIN = "<!-- harvest:begin -->"
END = "<!-- harvest:end -->"
JSON_MARK = "harvest:answer"  # The value of `source`, the first key of every MCP answer.
PLACEHOLDER = "[Harvest's own output]"

# An answer runs to the end of its turn. A block that was cut short runs to the end of its list.
_MARKED = re.compile(
    rf"""{re.escape(BEGIN)}(?:(?:(?!{re.escape(BEGIN)}).)*?{re.escape(END)}|(?:\r?\n(?:(?:\#|-|<!--)[^\n]*)?)*)
       | \{{\s*\\?"source\\?":\s*\\?"{JSON_MARK}.*""",
    re.VERBOSE | re.DOTALL,
)


def marked(text: str) -> str:
    return f"{BEGIN}\n{text}\n{END}"


def without_own_output(text: str) -> str:
    """A lesson that comes back in a transcript is no new evidence for itself."""
    return _MARKED.sub(PLACEHOLDER, text) if "harvest:" in text else text
