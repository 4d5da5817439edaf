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
_ITEM = re.compile(r"(?:\b(or|and)\s+)?`?([^\s,`]+)", re.IGNORECASE)
_LOOKS_LIKE_A_PATH = re.compile(r"[./]|[a-z]file$")
_SENTENCE_END = re.compile(r"[.!?;]\s+(?=\S)")


def governed_paths(text: str) -> list[str]:
    """The paths that a lesson governs, as it spells them: files, folders and globs.

    Further sentences may be about anything.
    """
    first, *rest = _SENTENCE_END.split(text, maxsplit=1)
    if rest and not _GOVERNING[-1].search(first):
        return []
    paths = []
    for found in filter(None, (pattern.search(first) for pattern in _GOVERNING)):
        for joint, word in _ITEM.findall(found["paths"]):
            name = word.rstrip(".").removeprefix("./")
            if _LOOKS_LIKE_A_PATH.search(name) and ".." not in name and not name.startswith("/"):
                paths.append(name)
            elif joint:
                return []  # "Never edit .env or any secret" governs more than that file.
            else:
                break  # The next clause has begun.
    return paths
