"""Providers' keys, recognized by Kingfisher's rules. Only its scanner is used, which never goes on the network."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from harvest_assets.store.redaction.rule import Rule, Span, compiled

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

KEY_CONTEXT = 64  # Many rules want the provider's name shortly before the key.
_LONGEST_WORD = 4096
_WORD = r"[\w+/=.:~|-]"
# Names seldom have digits between their letters, or change case twice within four letters.
_MIXED = r"[A-Za-z][0-9]+[A-Za-z]|[0-9][A-Za-z]+[0-9]|[a-z][A-Z]{1,2}[a-z][A-Z]|[a-z][A-Z]{3}[a-z]"
_MIXED_WORD = rf"{_WORD}*(?:{_MIXED}){_WORD}{{8,}}"
_PREFIXED = re.compile(rb"[_-][A-Za-z0-9]{14}")
_HASH_OR_UUID = re.compile(rb"(?<![\w.-])[0-9a-f-]{7,}(?![\w-])")


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Scanner  # Loading the rules is slow, and most text holds nothing like a key.

    return Scanner(base64=False)


@lru_cache(maxsize=4096)
def _keys_in(passage: bytes) -> list[Span]:
    spans = []
    for finding in _scanner().scan(passage):
        if finding.visible and (start := passage.rfind(key := finding.secret.encode())) >= 0:
            kind = re.sub("[^a-z0-9]+", "-", re.split("[./]", finding.rule_id.rstrip(".0123456789"))[-1].lower())
            spans.append(Span(start, start + len(key), kind))
    return spans


@lru_cache(maxsize=4096)
def _may_hold_key(word: bytes) -> bool:
    word = _HASH_OR_UUID.sub(b"", word)
    return len(re.findall(_MIXED.encode(), word)) >= (1 if _PREFIXED.search(word) else 2)


def _find(data: bytes) -> Iterator[Span]:
    for match in compiled(_MIXED_WORD).finditer(data):
        word = data[match.start() : match.end()].rstrip(b".:")
        if len(word) <= _LONGEST_WORD and _may_hold_key(word):
            start = max(0, match.start() - KEY_CONTEXT)
            # The rules want a space or quote on each side of a key, so the passage ends where the word does.
            passage = re.sub(
                rb"\0|\\[nrt]|\\u[0-9a-f]{4}", lambda gap: b" " * len(gap[0]), data[start : match.start() + len(word)]
            )
            yield from (span.shifted(start) for span in _keys_in(passage))


RULES = (Rule(rf"(?:{_MIXED}){_WORD}{{8}}", _find),)
