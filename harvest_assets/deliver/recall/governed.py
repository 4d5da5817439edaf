"""The files that a lesson governs: it matters only to someone who changes them.

Naming a file is not enough. "Read docs/API.md first" and "add a line to CHANGELOG.md" must be known before that file
is opened, so in doubt a lesson governs none.
"""

import re

# Other characters might act in a glob or in frontmatter.
_PATH = r"`?[\w.*][\w./+*-]{0,200}+`?"
_CONTENTS = r"(?:the\s+)?(?:(?:any\s+|generated\s+)?(?:files?|anything|code)\s+(?:in|under)\s+)?"
_PATHS = rf"{_CONTENTS}(?P<paths>{_PATH}(?:(?:,\s*|,?\s+(?:or|and)\s+){_PATH}){{0,9}})"
_CHANGE = r"(?:hand-)?(?:edit|modify|change|touch|alter|reformat|rewrite)"
_GOVERNING = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        rf"^\W*(?:please\s+)?(?:never|do not|don['’]?t)\s+(?:ever\s+|manually\s+)?{_CHANGE}\s+{_PATHS}",
        rf"\b(?:when|whenever|before|after|if)\s+(?:you\s+{_CHANGE}|editing|modifying|changing|touching)\s+{_PATHS}",
        rf"^(?:in|inside|within|under)\s+{_PATHS},",
        rf"^{_PATHS}\s+(?:is|are)\s+(?:auto-?)?generated\b",
    )
]
_SENTENCE_END = re.compile(r"[.!?;]\s+(?=\S)")


def governed_paths(text: str) -> list[str]:
    """As the lesson spells them: files, folders and globs. Further sentences may be about anything."""
    first, *rest = _SENTENCE_END.split(text, maxsplit=1)
    if rest and not _GOVERNING[-1].search(first):
        return []
    lists = [found["paths"] for pattern in _GOVERNING if (found := pattern.search(first))]
    words = (word.strip("`").rstrip(".") for paths in lists for word in re.split(r",\s*|\s+", paths))
    return [word.removeprefix("./") for word in words if re.search(r"[./]|file$", word) and ".." not in word]
