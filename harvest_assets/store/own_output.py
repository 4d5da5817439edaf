"""The marks on all that Harvest hands to agents, and the removal of marked text from what it reads back."""

import re

BEGIN = "<!-- harvest:begin -->"
END = "<!-- harvest:end -->"
JSON_MARK = "harvest:answer"  # The value of `source`, the first key of every MCP answer.
PLACEHOLDER = "[Harvest's own output]"
PAUSED = "# Not run yet. Read the lessons below, then repeat the call unchanged if it keeps to them"

_ANSWER = re.compile(rf'\{{\s*\\?"source\\?":\s*\\?"{JSON_MARK}(?:.*\}}|.*)', re.DOTALL)
_GUARD_REASON = re.compile(
    rf"{BEGIN}\s+Run `[^\n]{{1,2000}}?` here, not `([^\n]{{1,2000}}?)`\. The user set this rule\."
)
_ESCAPED_MARK = re.compile(
    r"(?:&lt;|\\u003c)(!-- harvest:(?:begin|end) --)(?:&gt;|\\u003e)"
)  # Gemini CLI escapes them.
_LINES_OF_A_BLOCK = re.compile(r"(?:\r?\n(?:(?:#|-|<!--)[^\n]*)?)*+")


def marked(text: str) -> str:
    return f"{BEGIN}\n{text}\n{END}"


def guard_reason(right: str, wrong: str) -> str:
    """What an agent is told in place of running a command. `stopped_command` knows it again in the transcript."""
    return marked(f"Run `{right}` here, not `{wrong}`. The user set this rule.")


def stopped_command(output: str) -> str | None:
    """The wrong command, if a tool's output is a guard's refusal."""
    found = "harvest:" in output and _GUARD_REASON.search(_ESCAPED_MARK.sub(r"<\1>", output))
    return found[1] if found else None


def without_own_output(text: str) -> str:
    """A lesson that comes back in a transcript is no new evidence for itself."""
    if "harvest:" not in text:
        return text
    before, *blocks = _ANSWER.sub(PLACEHOLDER, _ESCAPED_MARK.sub(r"<\1>", text)).split(BEGIN)
    return PLACEHOLDER.join([before, *map(_after_the_block, blocks)])


def _after_the_block(text: str) -> str:
    """One that was cut short ends with its list."""
    _, end, rest = text.partition(END)
    return rest if end else _LINES_OF_A_BLOCK.sub("\n", text, count=1)
