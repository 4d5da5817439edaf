"""Providers' keys, recognized by Kingfisher's rules. Only its scanner is used, which never goes on the network."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from harvest_assets.store.redaction.rule import Rule, Span, compiled
from harvest_assets.store.redaction.values import is_random

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

_CONTEXT = 64  # Many rules want the provider's name shortly before the key.
_LONGEST_WORD = 4096
_WORD = r"(?:\\[nrt])?([\w+/=.:~-]{20,})"
# Three capitals or digits in the middle of a name are rare, and hexadecimal needs a prefix to be more than a hash.
_GENERATED = r"(?:[a-z][A-Z0-9]+[a-z]?[A-Z0-9]|[A-Z][0-9]+[A-Z])[A-Za-z0-9_-]{12}|[_-][0-9a-f]{30}"
_HASH = re.compile(r"\b(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{7,})\b")
_SEPARATOR = re.compile(r"[/.:=]")


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Scanner  # Loading the rules is slow, and most text holds nothing like a key.

    return Scanner(base64=False)


@lru_cache(maxsize=4096)
def _keys_in(passage: bytes) -> list[tuple[bytes, str]]:
    return [
        (finding.secret.encode(), re.sub("[^a-z0-9]+", "-", finding.rule_id.partition(".")[2]))
        for finding in _scanner().scan(passage)
        if finding.visible
    ]


def _may_hold_key(word: str) -> bool:
    return any(is_random(part) for part in _SEPARATOR.split(word) if not _HASH.fullmatch(part))


def _find(data: bytes) -> Iterator[Span]:
    position = 0
    while generated := compiled(_GENERATED).search(data, position):
        start = max(position, generated.start() - _CONTEXT)
        word = next(m for m in compiled(_WORD.replace("20,", "1,")).finditer(data, start) if m.end() >= generated.end())
        position = word.end()
        text = data[word.start(1) : position].rstrip(b".:")
        if len(text) <= _LONGEST_WORD and _may_hold_key(text.decode()):
            start = max(0, word.start(1) - _CONTEXT)
            passage = data[start : word.start(1) + len(text)].replace(b"\0", b" ").replace(b"\\n", b" \n")
            for key, kind in _keys_in(passage):
                if (offset := passage.rfind(key)) >= 0:
                    yield Span(start + offset, start + offset + len(key), kind)


RULES = (Rule(_GENERATED, _find),)
