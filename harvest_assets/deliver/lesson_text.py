"""A lesson as an agent reads it: one list item, in which commands stay exact and nothing acts."""

import re
from collections.abc import Iterable

from harvest_assets.store import markdown

# Outside a code span, Claude Code reads `@path` as an order to import that file, and `~/path` would be escaped.
_LITERAL = re.compile(r"(?<!`)`([^`]+)`(?!`)|((?<!\w)@[^\s`]+|\w+://[^\s`]+|(?<![\w~])~[/\\][^\s`]*[\w/*])")
_MARKER = re.compile(r"(harvest):(?=begin|end|answer)")


def bullet(lesson: str) -> str:
    text = _MARKER.sub(r"\1 ", " ".join(lesson.split()))
    parts, position = [], 0
    for literal in _LITERAL.finditer(text):
        parts += [_prose(text[position : literal.start()]), markdown.code(literal[1] or literal[2])]
        position = literal.end()
    # Two spans that touched would read as one with a longer fence.
    return "- " + "".join([*parts, _prose(text[position:])]).replace("``", "` `")


def bullets(lessons: Iterable[str]) -> str:
    return "\n".join(map(bullet, lessons))


def shareable(lesson: str, project: str) -> str:
    """A repository's files are shared, so they name no folder of this machine."""
    from harvest_assets.store.redaction import with_portable_paths  # Hooks import this module, and never need it.

    return with_portable_paths(lesson, [project])


def _prose(text: str) -> str:
    before, after = (" " if end == " " else "" for end in (text[:1], text[-1:]))
    return before + markdown.inline(text).replace("@", "\\@") + after if text.strip() else text
