"""Replaces what the rules find."""

import re
from collections.abc import Iterator, Sequence

from harvest_assets.store.redaction.nearby import REACH
from harvest_assets.store.redaction.private_keys import LONGEST_KEY
from harvest_assets.store.redaction.rule import Span
from harvest_assets.store.redaction.search import built_in_rules, provider_rules, user_rules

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

    def excerpt(self, text: str, limit: int) -> str:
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
    spans = built_in_rules().find(data)
    if spans:  # Kingfisher is slow to load, so it sees only what is left.
        remaining = bytearray(data)
        for start, end, _ in spans:
            remaining[start:end] = bytes(end - start)
        data = bytes(remaining)
    return spans + provider_rules().find(data)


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
