"""Sorts the lines of a file that holds several transcripts into excerpts, which are then archived like files.

The ledger keeps only where each excerpt's lines are. A file that has grown is sorted from where the last scan ended.
"""

import io
import os
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

import msgspec

from harvest_assets.ingest.file_identity import (
    FileInfo,
    failed_file_info,
    known_excerpts,
    modified_ns,
    note_file,
    storable,
    transcript_id_of,
)
from harvest_assets.sources.events import Place, Record, Skipped
from harvest_assets.sources.jsonl import excerpt_line, is_complete, read_lines, records_on
from harvest_assets.sources.protocol import Identity, Source
from harvest_assets.sources.reading import SHAPE_ERRORS, shape_of
from harvest_assets.store.archive import UnreadableError, open_blocks, open_transcript
from harvest_assets.store.ledger import Ledger, transaction

_BLOCK_BYTES = 2**20
_STRAY_SHARE_LIMIT = 0.02  # Fewer are only counted: one torn line must not be a complaint at every run.


class Span(msgspec.Struct, array_like=True):
    """Consecutive lines of one excerpt, about a block at most."""

    line: int
    start: int
    end: int
    crc: int = 0


@dataclass
class Scan:
    version: int
    lines: int = 0
    end: int = 0
    crc: int = 0
    resumable: bool = True
    previous: Identity | None = None
    strays: int = 0  # Lines that are not understood, and that no session can be blamed for.
    first_stray: str | None = None
    stray_shape: str | None = None


@dataclass
class _Excerpt:
    identity: Identity
    spans: list[Span] = field(default_factory=list)

    def add(self, place: Place, line: bytes) -> None:
        last = self.spans[-1] if self.spans else None
        if not last or last.end != place.start or last.end - last.start > _BLOCK_BYTES:
            self.spans.append(last := Span(place.line, place.start, place.start))
        last.end, last.crc = place.end, zlib.crc32(line, last.crc)


def survey_shared_file(ledger: Ledger, source: Source, path: Path, status: os.stat_result) -> None:
    before = _stored_scan(ledger, path)
    try:
        with open_transcript(path) as stream:
            sorter = _Sorter(ledger, source, path, _resumed(stream, before, source.version))
            sorter.sort(stream)
    except (OSError, UnreadableError) as error:
        note_file(ledger, source.name, path, status.st_size, modified_ns(status), failed_file_info(error))
        return
    with transaction(ledger):
        if _stored_scan(ledger, path) == before:  # Otherwise another process got there first.
            sorter.save(status)


def open_excerpt(path: Path, spans: str) -> IO[bytes]:
    return open_blocks(_excerpt_lines(path, msgspec.json.decode(spans, type=list[Span])))


def _excerpt_lines(path: Path, spans: list[Span]) -> Iterator[bytes]:
    with path.open("rb") as stream:
        for span in spans:
            stream.seek(span.start)
            block = stream.read(span.end - span.start)
            if zlib.crc32(block) != span.crc:  # These bytes may now be an untracked project's.
                raise UnreadableError("it was rewritten while it was read; the next run reads it again")
            lines = read_lines(io.BytesIO(block), span.line - 1, span.start)
            yield b"".join(excerpt_line(place, line) for place, line in lines if line)


def _stored_scan(ledger: Ledger, path: Path) -> str | None:
    row = ledger.execute("SELECT scan FROM files WHERE path = ? AND excerpt = ''", (str(path),)).fetchone()
    return row[0] if row else None


def _resumed(stream: IO[bytes], stored: str | None, version: int) -> Scan:
    """The earlier scan if the file still begins with what it covered, or else a new one."""
    scan = msgspec.json.decode(stored, type=Scan) if stored else None
    if scan and scan.resumable and scan.version == version:
        crc = 0
        while block := stream.read(min(scan.end - stream.tell(), _BLOCK_BYTES)):
            crc = zlib.crc32(block, crc)
        if (stream.tell(), crc) == (scan.end, scan.crc):
            return scan
    stream.seek(0)
    return Scan(version)


class _Sorter:
    def __init__(self, ledger: Ledger, source: Source, path: Path, scan: Scan) -> None:
        self._ledger, self._source, self._path, self._scan = ledger, source, path, scan
        self._appending = scan.end > 0
        self._excerpts: dict[str, _Excerpt] = {}

    def sort(self, stream: IO[bytes]) -> None:
        scan = self._scan
        for place, line in read_lines(stream, scan.lines, scan.end):
            ends_line = line is not None and line.endswith(b"\n")
            if line and not ends_line and not is_complete(line):
                break
            if (owner := self._owner(records_on(place, line))) and line:
                self._excerpt_of(owner).add(place, line)
            scan.lines, scan.end, scan.crc = place.line, place.end, zlib.crc32(line or b"", scan.crc)
            scan.resumable &= ends_line

    def save(self, status: os.stat_result) -> None:
        ledger, scan, file = self._ledger, self._scan, (self._source.name, self._path)
        known = known_excerpts(ledger, self._path)
        if not self._appending:
            gone = [(str(self._path), key) for key in known.keys() - self._excerpts.keys()]
            ledger.executemany("DELETE FROM files WHERE path = ? AND excerpt = ?", gone)
        for key, excerpt in self._excerpts.items():
            if known.get(key) != (spans := msgspec.json.encode(excerpt.spans).decode()):
                size = sum(span.end - span.start for span in excerpt.spans)
                note_file(ledger, *file, size, self._modified(excerpt, status), FileInfo(excerpt.identity, spans=spans))
        info = FileInfo(scan=msgspec.json.encode(scan).decode())
        if scan.strays > scan.lines * _STRAY_SHARE_LIMIT:
            more = f", and {scan.strays - 1} more" if scan.strays > 1 else ""
            info = replace(info, problem=f"{scan.first_stray}{more}", shape=scan.stray_shape)
        note_file(ledger, *file, status.st_size, modified_ns(status), info)

    def _modified(self, excerpt: _Excerpt, status: os.stat_result) -> int:
        """The file's own time says nothing of a session that ended months ago."""
        started_at = excerpt.identity.started_at
        if self._appending or not started_at or excerpt.spans[-1].end == self._scan.end:
            return modified_ns(status)
        return max(0, min(int(started_at.timestamp()) * 10**9, modified_ns(status)))

    def _owner(self, records: list[Record | Skipped]) -> Identity | None:
        if not records:
            return None
        try:
            owner, *others = (self._source.owner(self._path, record, self._scan.previous) for record in records)
            if others and len({each and (each.session_id, each.part) for each in (owner, *others)}) > 1:
                self._count_stray(Skipped(records[0].place, "unreadable", "several records with no newline between"))
                return None
            if owner and owner is not self._scan.previous:
                owner = self._scan.previous = storable(owner)
        except (*SHAPE_ERRORS, msgspec.MsgspecError):
            self._count_stray(records[-1])
            return None
        return owner

    def _count_stray(self, record: Record | Skipped) -> None:
        scan = self._scan
        reason = record.reason if isinstance(record, Skipped) else "not understood, so it belongs to no session"
        scan.strays += 1
        scan.first_stray = scan.first_stray or f"line {record.place.line}: {reason}"
        if isinstance(record, Record):
            scan.stray_shape = shape_of(record.data)

    def _excerpt_of(self, owner: Identity) -> _Excerpt:
        key = transcript_id_of(self._source.name, owner)
        if key not in self._excerpts:
            self._excerpts[key] = self._stored_excerpt(key) or _Excerpt(replace(owner, excerpt=True))
        identity = self._excerpts[key].identity
        identity.cwd, identity.started_at = identity.cwd or owner.cwd, identity.started_at or owner.started_at
        return self._excerpts[key]

    def _stored_excerpt(self, key: str) -> _Excerpt | None:
        query = "SELECT identity, spans FROM files WHERE path = ? AND excerpt = ?"
        if not self._appending or not (row := self._ledger.execute(query, (str(self._path), key)).fetchone()):
            return None
        return _Excerpt(msgspec.json.decode(row[0], type=Identity), msgspec.json.decode(row[1], type=list[Span]))
