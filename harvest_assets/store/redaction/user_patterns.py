"""The user's own patterns."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import re2

from harvest_assets.store.errors import HarvestError
from harvest_assets.store.redaction.rule import Rule, Span, compiled

_UNBOUNDED_SEARCHES = 100
_WINDOW = 2048


def user_rule(pattern: str) -> Rule:
    try:
        matches_nothing = compiled(pattern).fullmatch(b"")
    except re2.error as error:
        raise HarvestError(
            f"The redaction pattern `{pattern}` is not valid: {error.args[0].decode(errors='replace')}. "
            "Write it in RE2 syntax, which has no look-around or backreferences."
        ) from error
    if matches_nothing:
        raise HarvestError(
            f"The redaction pattern `{pattern}` matches empty text. Make it need at least one character."
        )
    return Rule(pattern, partial(_find, pattern))


def _find(pattern: str, data: bytes) -> Iterator[Span]:
    regex = compiled(pattern)
    first = [Span(*match.span(), "custom") for match in islice(regex.finditer(data), _UNBOUNDED_SEARCHES)]
    yield from first
    if len(first) == _UNBOUNDED_SEARCHES:
        # With a pattern like `a.*z|a` each search reads to the end, so searching on without a bound is quadratic.
        for start in range(first[-1].end, len(data), _WINDOW // 2):
            yield from (Span(*match.span(), "custom") for match in regex.finditer(data, start, start + _WINDOW))
