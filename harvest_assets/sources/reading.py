"""Drives a source's reader over a stream, so that no record can cost more than itself."""

from collections.abc import Iterable, Iterator
from typing import IO

from harvest_assets.sources.events import Event, Record, Skipped
from harvest_assets.sources.excerpts import read_excerpt
from harvest_assets.sources.protocol import Identity, Reader, Source

# What code written for one shape of record raises on another.
SHAPE_ERRORS = (AttributeError, LookupError, TypeError, ValueError, ArithmeticError, RecursionError)


def read_events(source: Source, identity: Identity, stream: IO[bytes]) -> Iterator[Event]:
    records = read_excerpt(stream) if identity.excerpt else source.records(stream, identity)
    return events_of(source.reader(identity), records)


def events_of(reader: Reader, records: Iterable[Record | Skipped]) -> Iterator[Event]:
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
