"""What an export is, and what it renders."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Kind = Literal["claude-rules", "cursor-rules", "block", "skill", "json", "csv", "vault"]
FOR_AGENTS = ("claude-rules", "cursor-rules", "block", "skill")
NOTICE = "<!-- Harvest rewrites this block. What you write outside it stays. -->"
_SLUG_BYTES = 48


@dataclass(frozen=True)
class Export:
    kind: Kind
    path: Path  # A file, or the folder of its pages.
    project: str | None  # None means the user's scope in files for agents, and everything in the others.
    max_tokens: int | None = None
    set_up_for: str | None = None  # The agents, parted by spaces, whose `connect` asked for it.


@dataclass(frozen=True)
class Page:
    """A Markdown file with a marked block. `head` and `tail` are written once, and are the user's from then on."""

    key: str  # Stays when the path changes, so that notes move with their page.
    path: Path
    body: str
    head: str = ""
    tail: str = ""


@dataclass
class Rendering:
    pages: list[Page] = field(default_factory=list)
    document: str | None = None  # The whole of a JSON or CSV file.
    lessons: dict[str, Path] = field(default_factory=dict)  # The ids of those that reach an agent, and their files.
    remarks: list[str] = field(default_factory=list)


def slug(text: str) -> str:
    """The text, made safe as part of a file's name on any system."""
    words = "-".join(re.findall(r"[^\W_]+", text.casefold())).encode()
    if len(words) > _SLUG_BYTES:
        words = words[: _SLUG_BYTES + 1].rsplit(b"-", 1)[0]
    return words.decode(errors="ignore") or "untitled"
