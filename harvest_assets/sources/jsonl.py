"""JSON lines as agents really write them."""

import codecs
import json
from collections.abc import Iterator
from typing import IO, Any

import msgspec

from harvest_assets.sources.events import Place, Record, Skipped

MAX_LINE_BYTES = 64 * 2**20
_BLOCK_BYTES = 2**20
_decode = msgspec.json.Decoder().decode
_lenient = json.JSONDecoder(strict=False)


def read_records(stream: IO[bytes]) -> Iterator[Record | Skipped]:
    """Every object in the stream with its place. A bad line costs nothing but itself."""
    number = end = 0
    while line := stream.readline(MAX_LINE_BYTES + 1):
        number, start, end = number + 1, end, end + len(line)
        if len(line) > MAX_LINE_BYTES:
            while line and not line.endswith(b"\n"):
                line = stream.readline(_BLOCK_BYTES)
                end += len(line)
            yield Skipped(Place(number, start, end), "unreadable", f"longer than {MAX_LINE_BYTES >> 20} MB")
            continue
        place = Place(number, start, end)
        values, problem = parse_line(line)
        for value in values:
            yield Record(place, value) if isinstance(value, dict) else Skipped(place, "unreadable", "not an object")
        if problem:
            yield Skipped(place, "unreadable", problem)


def parse_line(line: bytes) -> tuple[list[Any], str | None]:
    """The values on a line, and what is wrong with the rest of it."""
    try:
        return [_decode(line)], None
    except (msgspec.DecodeError, UnicodeDecodeError):
        pass
    except RecursionError:
        return [], "nested too deeply"
    # The standard parser takes what msgspec refuses: half an emoji, and two objects with no newline between.
    text = line.removeprefix(codecs.BOM_UTF8).decode("utf-8", "replace").strip()
    values, position = [], 0
    while position < len(text):
        try:
            value, position = _lenient.raw_decode(text, position)
        except ValueError:
            return values, "not valid JSON"
        except RecursionError:
            return values, "nested too deeply"
        values.append(value)
        while text[position : position + 1].isspace():
            position += 1
    return values, None
