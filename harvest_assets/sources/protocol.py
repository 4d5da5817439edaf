"""The protocol that every source meets, built in or plugged in through the `harvest.sources` entry points."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import IO, Literal, NamedTuple, Protocol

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
    workspace: str | None = None  # The agent's own name for a folder that it does not record. `assign` can map it.
    excerpt: bool = False  # Some lines of a shared file. Harvest sets it.
    # Prompts from a history file, read only while no transcript exists of that session, or of that folder and day.
    stand_in: Literal["session", "day"] | None = None


class StoredSession(NamedTuple):
    """One session in an agent's database."""

    identity: Identity
    revision: str  # Any text that changes whenever the session does.
    changed_at: datetime | None = None


class Reader(Protocol):
    """Reads one transcript. Events may come in any order: their places sort them."""

    def feed(self, record: Record) -> Iterable[Event]:
        """The events of one record. If this raises, that record alone is lost, and counted as not understood."""

    def finish(self) -> Iterable[Event]:
        """What had to wait for the end, such as calls that never got a result."""
        return ()


class Source(Protocol):
    """Subclass it, and write `roots`, `discover`, `reader`, and what tells the sessions of a file.

    That is `identify`; or `is_shared` and `owner`; or `is_database`, `sessions_in` and `lines_of`.
    """

    name: str
    version: int  # Raise it when reading changes: that agent's days then rebuild from the archive.
    unattended: bool = False  # Sessions in which no person speaks are usual, and no sign of drift.
    needs_tracking: bool = True  # False when putting a file in its folder is itself the user's consent.

    def roots(self, home: Path, env: Mapping[str, str]) -> list[Path]:
        """The folders in which this agent keeps transcripts, whether or not they exist."""

    def discover(self, root: Path) -> Iterable[Path]:
        """The transcript files under one root, without opening any."""

    def identify(self, path: Path, head: Iterator[Record]) -> Identity | None:
        """Takes as few records as it needs. None means that the file holds no session yet."""
        return None

    def reader(self, identity: Identity) -> Reader: ...

    def records(self, stream: IO[bytes], identity: Identity) -> Iterator[Record | Skipped]:
        return read_records(stream)

    def is_shared(self, path: Path) -> bool:
        """Whether the file holds several transcripts. Each is then archived apart, with its own lines only."""
        return False

    def owner(self, path: Path, record: Record | Skipped, previous: Identity | None) -> Identity | None:
        """Whose line this is in a shared file; `previous` owns the line before. None leaves the line out.

        If this raises, the line is counted as not understood.
        """
        return None

    def is_database(self, path: Path) -> bool:
        """Whether the file's sessions have to be queried. Each is then archived apart, as `lines_of` writes it."""
        return False

    def sessions_in(self, path: Path) -> Iterable[StoredSession]:
        """Every session of a database. An `OSError` is reported, and the next run asks again."""
        return ()

    def lines_of(self, path: Path, identity: Identity) -> Iterator[bytes]:
        """One session of a database as JSON lines, oldest first and each with its newline, for the reader."""
        return iter(())

    def project_roots(self, project: Path) -> list[Path]:
        """The roots inside a tracked folder, for an agent that keeps its logs there."""
        return []

    def indexes(self, root: Path) -> list[Path]:
        """Other files that `identify` or `sessions_in` depends on. When one changes, both are asked again."""
        return []

    def retention(self, root: Path) -> timedelta | None:
        """How long after its last change the agent deletes a transcript, if it does."""
        return None
