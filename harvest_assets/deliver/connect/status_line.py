"""Takes `harvest statusline` out of Claude Code's settings, and gives the user's own status line back."""

import shlex
from itertools import pairwise
from pathlib import PurePath

from harvest_assets.deliver.agents import claude_folder
from harvest_assets.deliver.editing import change, json_text
from harvest_assets.deliver.editing.change import Change, EditError


def plan_unwrapping() -> Change:
    return change.plan(claude_folder() / "settings.json", _unwrapped)


def _unwrapped(text: str | None) -> str | None:
    if text is None or "statusline" not in text:
        return text
    match json_text.parse(text):
        case {"statusLine": {"command": str(command)}}:
            wrapped = _arguments(command)
        case _:
            return text
    match wrapped:
        case None:
            return text
        case []:
            return json_text.remove(text, ["statusLine"])
        case [own_command]:
            return json_text.replace(text, ["statusLine", "command"], own_command)
        case _:
            raise EditError("runs `harvest statusline` as part of a longer command. Take it out by hand")


def _arguments(command: str) -> list[str] | None:
    """Those of `harvest statusline`, however it is started. None for any other command."""
    try:
        words = shlex.split(command)
    except ValueError:
        return None
    for number, (program, word) in enumerate(pairwise(words)):
        if word == "statusline" and PurePath(program).stem in ("harvest", "harvest_assets"):
            return words[number + 2 :]
    return None
