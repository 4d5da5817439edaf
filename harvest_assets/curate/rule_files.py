"""What a project's CLAUDE.md and AGENTS.md already tell its agents."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger

RULE_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", "AGENTS.md")
_BLOCK_START = re.compile(r"\s*(?:[-*+>]|\d+[.)])\s+(?:\[[ x]\]\s+)?")
_NOT_PROSE = re.compile(r"\s*(?:#|<!--|\||$)")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z])")
_WAITING = "SELECT * FROM learnings WHERE status = 'pending' AND confidence != 'low'"
_CHECKED = f"SELECT DISTINCT project, rules_checked FROM ({_WAITING}) ORDER BY project"


class Rule(NamedTuple):
    text: str
    place: str  # File and line.


def projects_to_check(ledger: Ledger) -> dict[str | None, str]:
    """Those with a waiting lesson that has not met their rule files as they now are, and the files' state."""
    checked = ledger.execute(_CHECKED).fetchall()
    states = {project: _state(project) for project, _ in checked}
    return {project: states[project] for project, state in checked if state != states[project]}


def read_rules(project: str | None) -> list[Rule]:
    """Each paragraph and list item, and each of its sentences."""
    rules = []
    for path in _rule_files(project):
        try:
            content = path.read_text("utf-8-sig", "replace")
        except OSError:
            continue  # The agent cannot read it either.
        for line, block in markdown_blocks(content):
            rules += [Rule(text, f"{path}:{line}") for text in dict.fromkeys([block, *_SENTENCE_END.split(block)])]
    return rules


def markdown_blocks(markdown: str) -> Iterator[tuple[int, str]]:
    """Each paragraph and list item on one line, with the number of its first."""
    start, lines, fenced = 0, list[str](), False
    for number, line in enumerate([*markdown.split("\n"), ""], 1):
        is_fence = line.lstrip().startswith("```")
        fenced ^= is_fence
        skipped, item = fenced or is_fence or _NOT_PROSE.match(line), _BLOCK_START.match(line)
        if lines and (skipped or item):
            yield start, " ".join(" ".join(lines).replace("**", "").split())
            lines = []
        if not skipped:
            start = start if lines else number
            lines.append(line[item.end() :] if item else line)


def _state(project: str | None) -> str:
    return stable_id(*((path, path.stat().st_size, path.stat().st_mtime_ns) for path in _rule_files(project)))


def _rule_files(project: str | None) -> list[Path]:
    if not project or not Path(project).is_absolute():
        return []
    try:
        return [path for name in RULE_FILES if (path := Path(project, name)).is_file()]
    except OSError:
        return []  # A folder that is closed to this user.
