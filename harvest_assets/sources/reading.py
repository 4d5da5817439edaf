"""Drives a source's reader over a stream, so that no record can cost more than itself."""

import re
from collections.abc import Iterable, Iterator
from typing import IO

from harvest_assets.sources.events import Event, Record, SessionFacts, Skipped, Turn
from harvest_assets.sources.excerpts import read_excerpt
from harvest_assets.sources.packet_reading import without_packet_reading
from harvest_assets.sources.protocol import Identity, Reader, Source
from harvest_assets.sources.speech import speech_in

# What code written for one shape of record raises on another.
SHAPE_ERRORS = (AttributeError, LookupError, TypeError, ValueError, ArithmeticError, RecursionError)

_SPEECH_FIELD = re.compile(
    r"(?:(?<!con)text|content|message|prompt|body|words|answer|feedback|command|cmd|input|output|arguments|args)s?$",
    re.I,
)
_CALL_FIELD = re.compile(r"(?:input|arguments|args|tool_?call|tool_?use)s?$", re.IGNORECASE)
_LABEL_FIELD = re.compile(r"(?:title|name|label|summary|description|reason|path|dir|cwd|url)s?$", re.IGNORECASE)
_SPACES_IN_PROSE = 3


def read_events(source: Source, identity: Identity, stream: IO[bytes]) -> Iterator[Event]:
    records = read_excerpt(stream) if identity.excerpt else source.records(stream, identity)
    return without_packet_reading(events_of(source.reader(identity), records))


def events_of(reader: Reader, records: Iterable[Record | Skipped]) -> Iterator[Event]:
    """A reader says what came in the user role. Whether the person typed it is settled here, under the same key."""
    scheduled = typed = False
    for event in _as_read(reader, records):
        if isinstance(event, Turn):
            if event.speaker == "human" and isinstance(event.text, str):
                event.speaker, event.kind, event.text, action = speech_in(event.text, event.kind)
                event.action = action or event.action
            scheduled, typed = scheduled or event.kind == "scheduled", typed or event.speaker == "human"
        yield event
    if scheduled and not typed:
        yield SessionFacts(headless=True)


def _as_read(reader: Reader, records: Iterable[Record | Skipped]) -> Iterator[Event]:
    for record in records:
        if isinstance(record, Skipped):
            yield record
            continue
        try:
            yield from list(reader.feed(record))
        except SHAPE_ERRORS:
            yield unknown(record, "a record of unexpected shape")
    yield from reader.finish()


def unknown(record: Record, reason: str) -> Skipped:
    """Counts a record that a reader does not understand, keeping its shape for a bug report."""
    return Skipped(record.place, "unknown", reason, shape_of(record.data))


def new_type(record: Record, noun: str = "record") -> Skipped:
    """Agents add kinds of bookkeeping all the time. Only one that may hold words or a tool call raises the alarm."""
    if _may_hold_speech(record.data):
        return unknown(record, f"an unknown type of {noun}")
    return Skipped(record.place, "ignored", f"a new type of {noun}, with no words or tool calls", shape_of(record.data))


def _may_hold_speech(value: object, field: str = "", depth: int = 6) -> bool:
    if isinstance(value, str):
        is_prose = value.count(" ") >= _SPACES_IN_PROSE and not _LABEL_FIELD.search(field)
        return is_prose or bool(value and _SPEECH_FIELD.search(field))
    if not depth or not isinstance(value, dict | list):
        return False
    if isinstance(value, list):
        return any(_may_hold_speech(item, field, depth - 1) for item in value)
    return bool(value and _CALL_FIELD.search(field)) or any(
        _may_hold_speech(item, name, depth - 1) for name, item in value.items()
    )


def shape_of(value: object, depth: int = 3) -> str:
    """Keys and types with no content. A key that does not look like a field name may be content, and is masked."""
    if isinstance(value, dict) and depth:
        fields = sorted({f"{_field_name(key)}: {shape_of(item, depth - 1)}" for key, item in value.items()})
        return "{" + ", ".join(fields[:30]) + "}"
    if isinstance(value, list) and value and depth:
        return f"[{shape_of(value[0], depth - 1)}]"
    return type(value).__name__


def _field_name(key: str) -> str:
    return key if len(key) <= 32 and key.isascii() and key.replace("_", "").lstrip("$").isalpha() else "*"
