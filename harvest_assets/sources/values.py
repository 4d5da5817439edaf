"""Values that every agent spells in several ways: times, counts, content and tool arguments."""

import json
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any

import msgspec

# As seconds this is the year 5138, and as milliseconds 1973.
_LARGEST_EPOCH_SECONDS = 1e11
_YEARS = range(1971, 2262)  # Others stand for no time, as Go's year 1 does, and overflow what is computed from them.
_LONGEST_TIME = 96
_YEAR_LAST = re.compile(r"(?<![\d.:/-])(\d\d?)([./-]) ?(\d\d?)\2 ?\d\d")
_UTC_OFFSET = re.compile(r"\(?\b(?:UTC|GMT) ?([+-])(\d\d?):?(\d\d)?\b\)?")
_ZONE_NAME = re.compile(r"(?<=[+-]\d{4}) \([^()]*\)$")  # As JavaScript adds it.
# CST, IST and BST each name zones on several continents, so a time with one of them is refused.
_ZONE_HOURS = {
    "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10,
    "BRT": -3, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "MSK": 3, "SGT": 8,
    "HKT": 8, "AWST": 8, "JST": 9, "KST": 9, "ACST": 9.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
}  # fmt: skip
_LARGEST_COUNT = 2**53
_ARGUMENT_CHARS = 300
_COMMAND = re.compile(r"!|/[\w:-]+(?:\s|$)")
_FILE_BODIES = frozenset({
    "content", "contents", "file_text", "old_str", "new_str", "oldString", "newString", "patchText",
    "old_string", "new_string", "edits", "new_source", "original_content", "new_content",
    "CodeContent", "TargetContent", "ReplacementContent", "ReplacementChunks",
})  # fmt: skip


def parse_time(value: object) -> datetime | None:
    """A time in UTC, from ISO 8601, an epoch in any unit or a written date. One with no offset is taken as UTC."""
    return _parse_time(value, _from_written_date)


def time_in_keys(value: object) -> datetime | None:
    """The time that a stored key is made of: a written date taken month first, and zones' letters as UTC."""
    return _parse_time(value, lambda text: _whole_date(text, False, lambda _, offset: offset or 0))


def _parse_time(value: object, from_written: Callable[[str], datetime]) -> datetime | None:
    try:
        if isinstance(value, str):
            moment = _from_text(value, from_written)
        elif isinstance(value, int | float) and not isinstance(value, bool):
            moment = _from_epoch(value)
        else:
            return None
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        return moment if moment.year in _YEARS else None
    except (ValueError, ArithmeticError, OSError):
        return None


def _from_text(text: str, from_written: Callable[[str], datetime]) -> datetime:
    if len(text) > _LONGEST_TIME:
        raise ValueError("too long to be a time")
    # Before ISO, which would read the first eight digits of an epoch as a date.
    if len(text) > len("YYYYMMDD") and text.replace(".", "", 1).isdecimal():
        return _from_epoch(float(text))
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return from_written(text)


def _from_written_date(text: str) -> datetime:
    # dateutil reads `UTC+2` as POSIX does, two hours behind UTC. Apps and people mean ahead.
    text = _ZONE_NAME.sub("", _UTC_OFFSET.sub(lambda zone: f"{zone[1]}{zone[2]:0>2}{zone[3] or '00'}", text))
    day_first = False
    if date := _YEAR_LAST.search(text):
        numbers, day_first = {int(date[1]), int(date[3])}, date[2] == "."
        if not day_first and len(numbers) == 2 and max(numbers) <= 12:
            raise ValueError("either number could be the month")
    return _whole_date(text, day_first, _zone_offset)


def _whole_date(text: str, day_first: bool, zones: Callable[[Any, Any], int]) -> datetime:
    from dateutil import parser  # No agent's usual spelling needs it.

    # dateutil fills what is missing from a default, so a text that is no whole date gives two answers.
    first, second = (
        parser.parse(text, default=datetime(2000 + n, n, n, tzinfo=UTC), dayfirst=day_first, tzinfos=zones)
        for n in (1, 3)
    )
    if first != second:
        raise ValueError("not a whole date")
    return first


def _zone_offset(name: str | None, offset: int | None) -> int:
    if offset is None and name and name not in _ZONE_HOURS:
        raise ValueError("an unknown or ambiguous zone")
    return int(_ZONE_HOURS.get(name or "", 0) * 3600) if offset is None else offset


def _from_epoch(number: float) -> datetime:
    for per_second in (1, 10**3, 10**6, 10**9):
        if 0 < number < _LARGEST_EPOCH_SECONDS * per_second:
            return datetime.fromtimestamp(number / per_second, UTC)
    raise ValueError("not an epoch")


def seconds_between(start: datetime | None, end: datetime | None) -> float | None:
    """The seconds between two times, or None when a time is missing, or the clock stepped backwards."""
    return (end - start).total_seconds() if start and end and end >= start else None


def string_of(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def count_of(value: object) -> int:
    """A token count, or 0 for anything that cannot be one."""
    return int(value) if isinstance(value, int | float) and 0 < value < _LARGEST_COUNT else 0


def integer_of(value: object) -> int | None:
    """An exit code or an index, also when it is written as `2.0` or `"2"`."""
    try:
        number = msgspec.convert(value, int, strict=False)
    except (msgspec.ValidationError, UnicodeError):
        return None
    return number if abs(number) < _LARGEST_COUNT else None


def mapping_of(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def texts_of(content: object) -> list[str]:
    """The text blocks of content that is a string or a list of blocks. Images have no text, and are left out."""
    blocks = content if isinstance(content, list) else [content]
    texts = (block.get("text") if isinstance(block, dict) else block for block in blocks)
    return [text for text in texts if isinstance(text, str) and text]


def text_of(content: object) -> str:
    return content if isinstance(content, str) else "\n".join(texts_of(content))


def inside_tag(text: str, tag: str) -> str | None:
    """What the first `<tag>…</tag>` holds."""
    inner, closed, _ = text.partition(f"<{tag}>")[2].partition(f"</{tag}>")
    return inner.strip() if closed else None


def without_tag(text: str, tag: str) -> str:
    """The text without any `<tag>…</tag>`. A tag that is never closed was only mentioned, and stays."""
    opening, closing = f"<{tag}>", f"</{tag}>"
    kept, position = [], 0
    while (start := text.find(opening, position)) >= 0 and (end := text.find(closing, start)) >= 0:
        kept.append(text[position:start])
        position = end + len(closing)
    return "".join([*kept, text[position:]])


def is_command(typed: str) -> bool:
    """Whether it is a slash command or a `!` shell command, and no prompt."""
    return bool(_COMMAND.match(typed))


def describe_call(tool: str, arguments: Mapping[str, Any]) -> str:
    """A tool call as short readable lines, without the bodies of the files it writes."""
    lines = [f"{name}: {_brief(value)}" for name, value in arguments.items() if name not in _FILE_BODIES]
    return "\n".join([tool, *lines])


def _brief(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if len(text) <= _ARGUMENT_CHARS:
        return text
    # Redaction comes later and would not know half a secret, so the cut never falls inside a word.
    return f"{text[:_ARGUMENT_CHARS].rpartition(' ')[0]} …".lstrip()
