"""What a rule is. Rules search UTF-8 bytes with RE2, which never backtracks."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

import re2

if TYPE_CHECKING:
    from re2 import _Regexp

QUIET = re2.Options()
QUIET.log_errors = False
QUIET.max_mem = 32 * 2**20  # A bound on cached states. With the default, the built-in rules keep flushing them.


class Span(NamedTuple):
    start: int
    end: int
    kind: str

    def shifted(self, offset: int) -> "Span":
        return Span(self.start + offset, self.end + offset, self.kind)


class Rule(NamedTuple):
    """`find` runs only on text that matches `trigger`."""

    trigger: str
    find: Callable[[bytes], Iterator[Span]]


@cache
def compiled(pattern: str) -> "_Regexp[bytes]":
    return re2.compile(pattern.encode(), QUIET)


def pattern_rule(kind: str, pattern: str, is_secret: Callable[[str], bool] = bool) -> Rule:
    """A rule whose secret is the last group that took part in the match."""
    return Rule(pattern, partial(_find_pattern, kind, pattern, is_secret))


def _find_pattern(kind: str, pattern: str, is_secret: Callable[[str], bool], data: bytes) -> Iterator[Span]:
    for match in compiled(pattern).finditer(data):
        start, end = match.span(match.lastindex or 0)
        if is_secret(data[start:end].decode()):
            yield Span(start, end, kind)
