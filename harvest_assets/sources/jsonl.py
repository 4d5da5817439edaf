"""JSON lines as agents really write them."""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

import msgspec

from harvest_assets.sources.events import Place, Record, Skipped

MAX_LINE_BYTES = 64 * 2**20
TOO_LONG = f"longer than {MAX_LINE_BYTES >> 20} MB"
# Parsed, a small value takes up to 30 times its bytes. The largest real lines hold a few thousand.
MAX_VALUES = 1_000_000
TOO_MANY = f"more than {MAX_VALUES:,} values"
TOO_DEEP = "nested too deeply"
_NO_OBJECT = "not an object"
_REPLACED = "bytes that are not UTF-8; the rest of the line was read"
_BLOCK_BYTES = 2**20
_VALUE = re.compile(rb'(?:[^"{\[,]++|"(?:[^"\\]++|\\.)*+"?)*+(?:[{\[,]|.*)', re.DOTALL)
_decode = msgspec.json.Decoder().decode
_lenient = json.JSONDecoder(strict=False)


def read_records(stream: IO[bytes]) -> Iterator[Record | Skipped]:
    """Every object in the stream with its place. A bad line costs nothing but itself."""
    for place, line in read_lines(stream):
        yield from records_on(place, line)


def read_lines(stream: IO[bytes], number: int = 0, end: int = 0) -> Iterator[tuple[Place, bytes | None]]:
    """Each line, or None for one past the limit. `number` and `end` are those of the line before the first."""
    while line := stream.readline(MAX_LINE_BYTES + 1):
        number, start, end = number + 1, end, end + len(line)
        if len(line) <= MAX_LINE_BYTES:
            yield Place(number, start, end), line
            continue
        while line and not line.endswith(b"\n"):
            line = stream.readline(_BLOCK_BYTES)
            end += len(line)
        yield Place(number, start, end), None


def records_on(place: Place, line: bytes | None) -> list[Record | Skipped]:
    values, problem = ([], TOO_LONG) if line is None else parse_line(line)
    records: list[Record | Skipped] = [Record(place, value) for value in values]
    return [*records, Skipped(place, "unreadable", problem)] if problem else records


def is_complete(last_line: bytes) -> bool:
    """Whether a last line with no newline is whole, or still being written."""
    values, problem = parse_line(last_line)
    return bool(values) and problem in (None, _REPLACED)


def parse_line(line: bytes) -> tuple[list[dict[str, Any]], str | None]:
    """The objects on a line, and what is wrong with the rest of it."""
    if has_too_many_values(line):
        return [], TOO_MANY
    try:
        value = _decode(line)
        return ([value], None) if isinstance(value, dict) else ([], _NO_OBJECT)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return _parse_leniently(line.removeprefix(codecs.BOM_UTF8))
    except RecursionError:
        return [], TOO_DEEP


def has_too_many_values(content: bytes) -> bool:
    """Counts the brackets and commas outside strings, without building anything."""
    if len(content) <= MAX_VALUES or sum(map(content.count, (b",", b"{", b"["))) <= MAX_VALUES:
        return False
    return next(islice(_VALUE.finditer(content), MAX_VALUES + 2, None), None) is not None


def json_value(text: object) -> object:
    """What a string encodes, where an agent nests JSON in JSON. None if it is not JSON, or past the limits."""
    if not isinstance(text, str) or has_too_many_values(text.encode("utf-8", "replace")):
        return None
    try:
        return _lenient.decode(text)
    except (ValueError, RecursionError):
        return None


def syntax_problem(content: bytes) -> str:
    """Why bytes that begin like this are not JSON."""
    if content.strip() in (b"[", b"{"):
        return "JSON spread over lines, where one object a line is needed"
    return "not UTF-8 text: it has NUL bytes, as UTF-16 does" if b"\0" in content[:8] else "not valid JSON"


def _parse_leniently(line: bytes) -> tuple[list[dict[str, Any]], str | None]:
    """The standard parser takes what msgspec refuses: half an emoji, and two objects with no newline between."""
    text = line.decode("utf-8", "replace").strip()
    values: list[dict[str, Any]] = []
    position = 0
    while position < len(text):
        try:
            value, position = _lenient.raw_decode(text, position)
        except ValueError:
            return values, syntax_problem(line)
        except RecursionError:
            return values, TOO_DEEP
        if not isinstance(value, dict):
            return values, _NO_OBJECT
        values.append(value)
        while text[position : position + 1].isspace():
            position += 1
    return values, _REPLACED if text.count("\ufffd") > line.count("\ufffd".encode()) else None
