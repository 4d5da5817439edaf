"""Finds a model's quote in the stored turn, which has its own line breaks and account names."""

import re

from harvest_assets.extract.models.account_names import with_any_names, without_account_names

Span = tuple[int, int]
_LONGEST_QUOTE = 2000


def locate(quote: str, text: str) -> Span | None:
    words = quote.split()
    if not words or len(quote) > _LONGEST_QUOTE:
        return None
    match = re.search(r"\s+".join(map(re.escape, words)), text)
    if not match and " ".join(words) in " ".join(without_account_names(text).split()):
        match = re.search(r"\s+".join(map(with_any_names, words)), text)
    return match.span() if match else None


def overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]
