"""The protocol that every source meets, built in or plugged in through the `harvest.sources` entry points."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import IO, Protocol

from harvest_assets.sources.events import Event, Record, Skipped
from harvest_assets.sources.jsonl import read_records


@dataclass(slots=True)
class Identity:
    """What the head of a file says of it. It is kept, so a reader needs nothing but this and the archived bytes."""

    session_id: str
    part: str = ""  # Tells the files of one session apart: a subagent's id, say. Empty for the main file.
    cwd: str | None = None
    started_at: datetime | None = None
    in_repository: bool = False  # The agent recorded a branch or a commit.
    repository_url: str | None = None
    subagent: bool = False
    parent_session_id: str | None = None
    document: bool = False  # One JSON document, rewritten whole, in place of a log of lines.
    extra: dict[str, str] = field(default_factory=dict)  # For the source's own use. No transcript text.


class Reader(Protocol):
    """Reads one transcript. Events may come in any order: their places sort them."""

    def feed(self, record: Record) -> Iterable[Event]:
        """The events of one record. If this raises, that record alone is lost, and counted as not understood."""

    def finish(self) -> Iterable[Event]:
        """What had to wait for the end, such as calls that never got a result."""
        return ()


class Source(Protocol):
    name: str
    version: int  # Raise it when reading changes: that agent's days then rebuild from the archive.

    def roots(self, home: Path, env: Mapping[str, str]) -> list[Path]:
        """The folders in which this agent keeps transcripts, whether or not they exist."""

    def discover(self, root: Path) -> Iterable[Path]:
        """The transcript files under one root, without opening any."""

    def identify(self, path: Path, head: Iterator[Record]) -> Identity | None:
        """Takes as few records as it needs. None means that the file holds no session yet."""

    def reader(self, identity: Identity) -> Reader: ...

    def records(self, stream: IO[bytes], identity: Identity) -> Iterator[Record | Skipped]:
        return read_records(stream)
