"""One transcript's lines of a shared file, as they are archived: each behind its number and offset in that file."""

from collections.abc import Iterator
from typing import IO

from harvest_assets.sources.events import Place, Record, Skipped
from harvest_assets.sources.jsonl import records_on


def excerpt_line(place: Place, line: bytes) -> bytes:
    return b"%d %d %b" % (place.line, place.start, line)


def read_excerpt(stream: IO[bytes]) -> Iterator[Record | Skipped]:
    for archived in stream:
        number, start, line = archived.split(b" ", 2)
        yield from records_on(Place(int(number), int(start), int(start) + len(line)), line)
