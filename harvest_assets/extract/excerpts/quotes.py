"""Finds a model's quote in the stored turn, which has its own line breaks and home-folder names."""

import re

from harvest_assets.store.redaction import without_home_names

Span = tuple[int, int]
_HIDDEN_NAME = re.compile(r"(?i)((?:users|home)(?:[\\/-]|%2F|%5C)+)user")
_ANY_NAME = r"\w(?:[\w.-]*\w)?(?: \w(?:[\w.-]*\w)?){0,2}?"
_LONGEST_QUOTE = 2000


def locate(quote: str, text: str) -> Span | None:
    words = quote.split()
    if not words or len(quote) > _LONGEST_QUOTE:
        return None
    match = re.search(r"\s+".join(map(re.escape, words)), text)
    if not match and " ".join(words) in " ".join(without_home_names(text).split()):
        match = re.search(r"\s+".join(map(_with_any_name, words)), text)
    return match.span() if match else None


def overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def _with_any_name(word: str) -> str:
    parts = _HIDDEN_NAME.split(word)  # Every second part is a folder that a hidden name followed.
    return "".join(re.escape(part) + _ANY_NAME * (number % 2) for number, part in enumerate(parts))
