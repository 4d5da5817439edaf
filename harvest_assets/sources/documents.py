"""Files that are one JSON document, not a log of lines."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import msgspec

from harvest_assets.sources.events import Place, Record, Skipped
from harvest_assets.sources.jsonl import (
    MAX_LINE_BYTES,
    TOO_DEEP,
    TOO_LONG,
    TOO_MANY,
    has_too_many_values,
    parse_line,
    records_on,
    syntax_problem,
)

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
