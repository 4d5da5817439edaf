"""Reads JSON as agents really write it: logs of lines, whole documents, and the archived lines of a shared file."""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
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


# Files that are one JSON document, not a log of lines.

_SURROGATE = re.compile(rb"\\u[dD]")


def read_document(stream: IO[bytes], list_key: str) -> Iterator[Record | Skipped]:
    """The document's other fields as one record, then each item of its list, at the line on which the item starts."""
    content = stream.read(MAX_LINE_BYTES + 1)
    whole = Place(1, 0, len(content))
    if len(content) > MAX_LINE_BYTES or has_too_many_values(content):
        yield Skipped(whole, "unreadable", TOO_LONG if len(content) > MAX_LINE_BYTES else TOO_MANY)
        return
    # msgspec only finds the items. It refuses half an emoji, so those escapes are masked, at the same length.
    masked = _SURROGATE.sub(rb"\\u0", content)
    try:
        fields = msgspec.json.decode(masked.removeprefix(codecs.BOM_UTF8), type=dict[str, msgspec.Raw])
        items = msgspec.json.decode(listed := bytes(fields.get(list_key, b"[]")), type=list[msgspec.Raw])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        yield Skipped(whole, "unreadable", TOO_DEEP if isinstance(error, RecursionError) else syntax_problem(content))
        return
    first = masked.find(listed)
    yield from records_on(whole, content[:first] + b"[]" + content[first + len(listed) :] if items else content)
    place = Place(1, 0, first)
    for item in map(bytes, items):
        start = masked.index(item, place.end)
        place = Place(place.line + content.count(b"\n", place.start, start), start, start + len(item))
        yield from records_on(place, content[place.start : place.end])


def read_settings(path: Path) -> dict[str, Any]:
    """One of an agent's own JSON files. If it is missing or broken, the agent's defaults apply."""
    try:
        documents, _ = parse_line(path.read_bytes())
    except OSError:
        return {}
    return documents[0] if documents else {}


# One transcript's lines of a shared file, as they are archived: each behind its number and offset in that file.


def excerpt_line(place: Place, line: bytes) -> bytes:
    return b"%d %d %b" % (place.line, place.start, line)


def read_excerpt(stream: IO[bytes]) -> Iterator[Record | Skipped]:
    for archived in stream:
        number, start, line = archived.split(b" ", 2)
        yield from records_on(Place(int(number), int(start), int(start) + len(line)), line)
