"""Runs all the rules in one pass over a text, and replaces what they find."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import islice
from typing import TYPE_CHECKING, cast

import re2

from harvest_assets.store.errors import HarvestError
from harvest_assets.store.redaction import nearby, shapes
from harvest_assets.store.redaction.nearby import REACH
from harvest_assets.store.redaction.rule import QUIET, Rule, Span, compiled
from harvest_assets.store.redaction.shapes import LONGEST_KEY

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner


# Providers' keys, recognized by Kingfisher's rules. Only its scanner is used, which never goes on the network.

KEY_CONTEXT = 64  # Many rules want the provider's name shortly before the key.
_LONGEST_WORD = 4096
_WORD = r"[\w+/=.:~|-]"
# Names seldom have digits between their letters, or change case twice within four letters.
_MIXED = r"[A-Za-z][0-9]+[A-Za-z]|[0-9][A-Za-z]+[0-9]|[a-z][A-Z]{1,2}[a-z][A-Z]|[a-z][A-Z]{3}[a-z]"
_MIXED_WORD = rf"{_WORD}*(?:{_MIXED}){_WORD}{{8,}}"
_PREFIXED = re.compile(rb"[_-][A-Za-z0-9]{14}")
_HASH_OR_UUID = re.compile(rb"(?<![\w.-])[0-9a-f-]{7,}(?![\w-])")


@cache
def provider_scanner() -> "Scanner":
    from kingfisher_sdk import Scanner  # Loading the rules is slow, and most text holds nothing like a key.

    return Scanner(base64=False)


@lru_cache(maxsize=4096)
def _keys_in(passage: bytes) -> list[Span]:
    spans = []
    for finding in provider_scanner().scan(passage):
        if finding.visible and (start := passage.rfind(key := finding.secret.encode())) >= 0:
            kind = re.sub("[^a-z0-9]+", "-", re.split("[./]", finding.rule_id.rstrip(".0123456789"))[-1].lower())
            spans.append(Span(start, start + len(key), kind))
    return spans


@lru_cache(maxsize=4096)
def _may_hold_key(word: bytes) -> bool:
    word = _HASH_OR_UUID.sub(b"", word)
    return len(re.findall(_MIXED.encode(), word)) >= (1 if _PREFIXED.search(word) else 2)


def _find_provider_keys(data: bytes) -> Iterator[Span]:
    for match in compiled(_MIXED_WORD).finditer(data):
        word = data[match.start() : match.end()].rstrip(b".:")
        if len(word) <= _LONGEST_WORD and _may_hold_key(word):
            start = max(0, match.start() - KEY_CONTEXT)
            # The rules want a space or quote on each side of a key, so the passage ends where the word does.
            passage = re.sub(
                rb"\0|\\[nrt]|\\u[0-9a-f]{4}", lambda gap: b" " * len(gap[0]), data[start : match.start() + len(word)]
            )
            yield from (span.shifted(start) for span in _keys_in(passage))


_PROVIDER_RULE = Rule(rf"(?:{_MIXED}){_WORD}{{8}}", _find_provider_keys)


# The user's own patterns.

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
    return Rule(pattern, partial(_find_user_pattern, pattern))


def _find_user_pattern(pattern: str, data: bytes) -> Iterator[Span]:
    regex = compiled(pattern)
    first = [Span(*match.span(), "custom") for match in islice(regex.finditer(data), _UNBOUNDED_SEARCHES)]
    yield from first
    if len(first) == _UNBOUNDED_SEARCHES:
        # With a pattern like `a.*z|a` each search reads to the end, so searching on without a bound is quadratic.
        for start in range(first[-1].end, len(data), _WINDOW // 2):
            yield from (Span(*match.span(), "custom") for match in regex.finditer(data, start, start + _WINDOW))


# Runs many rules in one pass over a text.


class RuleSet:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        self._triggers = re2.Set.SearchSet(QUIET)
        for rule in rules:
            self._triggers.Add(rule.trigger)
        self._triggers.Compile()

    def triggered(self, data: bytes) -> list[Rule]:
        found = cast("list[int] | None", self._triggers.Match(data))  # The stubs wrongly say bool.
        return [self._rules[index] for index in sorted(found)] if found else []

    def find(self, data: bytes) -> list[Span]:
        return [span for rule in self.triggered(data) for span in rule.find(data)]


@cache
def built_in_rules() -> RuleSet:
    """The built-in rules. Of two rules that find the same text, the earlier names it."""
    own = (
        *shapes.PRIVATE_KEY_RULES,
        *shapes.SHAPE_RULES,
        *shapes.ASSIGNMENT_RULES,
        *nearby.RULES,
        *shapes.COLUMN_RULES,
    )
    return RuleSet((*own, _PROVIDER_RULE))


@cache
def user_rules(patterns: tuple[str, ...]) -> RuleSet:
    try:
        return RuleSet([user_rule(pattern) for pattern in patterns])
    except re2.error as error:
        raise HarvestError("The redaction patterns are too large together. Remove or shorten some.") from error


_REPLACEMENT = re.compile(rb"\[REDACTED:[a-z0-9-]{1,80}\]")
_UNMASKED = re.compile(rb"[^\0]+")
_MAX_PASSES = 8


class Redactor:
    """Makes text safe to store: no secrets, no lone surrogates and no NULs."""

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self._patterns = tuple(patterns)
        if patterns:
            user_rules(self._patterns)  # A bad pattern is reported before any work starts.

    def redact(self, text: str) -> str:
        data = _storable(text)
        # A replacement can uncover a secret that was joined to the last one, so go on until none is left.
        for _ in range(_MAX_PASSES):
            masked = _masked(data)
            spans = _outside_replacements(_known_secrets(masked) + self._user_secrets(masked), masked)
            if not spans:
                return data.decode(errors="replace")
            data = _replaced(data, spans, 0, len(data))
        return "[REDACTED:text]"

    def shortened(self, text: str, limit: int) -> str:
        """The redacted head and tail of `text`, about `limit` characters in all, and a note of how much is cut."""
        if len(text) <= limit:
            return self.redact(text)
        kept = max(0, limit - len(_cut_note(len(text))))
        head, tail = text[: kept - kept // 2], text[len(text) - kept // 2 :]
        data = _storable(text)
        head_end, tail_start = len(_storable(head)), len(data) - len(_storable(tail))
        masked = _masked(data)
        spans = self._user_secrets(masked)
        for start, end in _contexts(masked, head_end, tail_start):
            spans += [span.shifted(start) for span in _known_secrets(masked[start:end])]
        spans = _outside_replacements(spans, masked)
        ends = (
            _replaced(data, spans, *part).decode(errors="replace") for part in ((0, head_end), (tail_start, len(data)))
        )
        return _cut_note(len(text) - kept).join(map(self.redact, ends) if spans else ends)

    def _user_secrets(self, data: bytes) -> list[Span]:
        return user_rules(self._patterns).find(data) if self._patterns else []


def _storable(text: str) -> bytes:
    try:
        data = text.encode()
    except UnicodeEncodeError:
        data = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
    return data.replace(b"\0", b"")


def _masked(data: bytes) -> bytes:
    """Hide earlier replacements from the rules behind as many NULs, which storable text never holds."""
    return _REPLACEMENT.sub(lambda match: bytes(len(match[0])), data) if b"[REDACTED:" in data else data


def _known_secrets(data: bytes) -> list[Span]:
    spans: list[Span] = []
    for rule in built_in_rules().triggered(data):
        if spans and rule is _PROVIDER_RULE:  # It comes last, and Kingfisher is slow to load, so it sees what is left.
            remaining = bytearray(data)
            for start, end, _ in spans:
                remaining[start:end] = bytes(end - start)
            data = bytes(remaining)
        spans += rule.find(data)
    return spans


def _outside_replacements(spans: list[Span], masked: bytes) -> list[Span]:
    if not spans:
        return spans
    return [
        Span(*part.span(), kind)
        for start, end, kind in _merged(spans)
        for part in _UNMASKED.finditer(masked, start, end)
    ]


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start):
        if merged and span.start <= merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(span.end, merged[-1].end))
        else:
            merged.append(span)
    return merged


def _replaced(data: bytes, spans: list[Span], start: int, end: int) -> bytes:
    """`data[start:end]` with every span that reaches into it replaced."""
    parts = []
    for span in spans:
        if span.end > start and span.start < end:
            parts += [data[start : span.start], f"[REDACTED:{span.kind}]".encode()]
            start = span.end
    return b"".join((*parts, data[start:end]))


def _cut_note(characters: int) -> str:
    return f"\n[… {characters:,} characters cut …]\n"


def _contexts(data: bytes, head_end: int, tail_start: int) -> Iterator[tuple[int, int]]:
    """The head and tail, widened to whole lines and to any private key that a cut may fall in."""
    head_end = max(head_end, data.rfind(b"PRIVATE KEY", max(0, head_end - 16), head_end + LONGEST_KEY))
    key_start = data.find(b"PRIVATE KEY", max(0, tail_start - LONGEST_KEY), tail_start + 16)
    tail_start = min(tail_start, key_start) if key_start >= 0 else tail_start
    head_end = data.find(b"\n", head_end) + 1 or len(data)
    tail_start = data.rfind(b"\n", 0, max(0, tail_start - 2 * REACH)) + 1
    while data.endswith(b"\\\n", 0, tail_start):  # A shell command that goes on over several lines.
        tail_start = data.rfind(b"\n", 0, tail_start - 1) + 1
    if head_end >= tail_start:
        yield 0, len(data)
    else:
        yield 0, head_end
        yield tail_start, len(data)
