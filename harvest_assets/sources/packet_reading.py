"""Blanks the part of a session in which the agent read Harvest's packets.

A packet quotes other sessions. Mined, it would count their words twice, and keep them after a `forget`.
"""

import re
from collections.abc import Iterable, Iterator

from harvest_assets.sources.events import Event, ToolCall, Turn
from harvest_assets.store.own_output import PLACEHOLDER

# The skill as it is typed: with a slash in most agents, with a dollar in Codex, and as a link in Codex's app.
_SKILL = re.compile(r"\s*(?:<command-\w+>|\[)?[/$](?:harvest:)?harvest-read\b")
_CALL = re.compile(
    r"""harvest[\w.-]{0,20}(?:read|answer)_packet\b
      | (?:^|[;&|(]\ ?|\bcmd\W{1,5})(?:[\w./~-]{0,200}/)?harvest\ read\b""",
    re.VERBOSE | re.MULTILINE,
)
_PAGE = re.compile(r"harvest:begin -->(?:\\n|\s)Page \d+ of \d+ of packet|harvest:answer\\?\",\s*\\?\"packet")


def without_packet_reading(events: Iterable[Event]) -> Iterator[Event]:
    """From the skill's command, a call or a page, until the person speaks again."""
    is_reading, blanked = False, set[str]()
    for event in events:
        if isinstance(event, Turn) and isinstance(event.text, str):
            if _starts_reading(event):
                is_reading = True
                if event.speaker == "human":
                    event.speaker, event.kind, event.action = "harness", "notice", "command"
            elif event.speaker == "human":
                is_reading = False
            if is_reading:
                event.text = PLACEHOLDER
                blanked.add(event.key)
        if not (isinstance(event, ToolCall) and blanked and event.turn_key in blanked):
            yield event


def _starts_reading(turn: Turn) -> bool:
    if "harvest" not in turn.text:
        return False
    if turn.kind in ("tool_call", "tool_result"):
        return bool((_CALL if turn.kind == "tool_call" else _PAGE).search(turn.text))
    return turn.speaker != "assistant" and bool(_SKILL.match(turn.text))
