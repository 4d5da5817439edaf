"""Which session a file holds, from its first bytes, and whether that session may be read."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import msgspec

from harvest_assets.sources.events import Record, Skipped
from harvest_assets.sources.jsonl import is_complete, read_lines, records_on
from harvest_assets.sources.protocol import Identity, Source
from harvest_assets.sources.reading import SHAPE_ERRORS, events_of, shape_of
from harvest_assets.sources.registry import installed_sources
from harvest_assets.store.archive import READ_ERRORS, UnreadableError, open_transcript, unreadable
from harvest_assets.store.file_paths import is_within, normalize
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.projects import Projects, note_folder, recorded_folder
from harvest_assets.store.tracking import Rule, Tracking, tracking_of_handed_in

NOT_UNDERSTOOD = "its records are not understood, so it gave no session"
_HEAD_LINES = 5000
_LARGEST_INTEGER = 2**63 - 1

_NOTE_FILE = """
INSERT INTO files
    (path, excerpt, agent, size, mtime_ns, identity, cwd, transcript_id, problem, retry, shape, scan, spans)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (path, excerpt) DO UPDATE SET
    size = excluded.size, mtime_ns = excluded.mtime_ns, identity = excluded.identity, cwd = excluded.cwd,
    generation = iif(excluded.transcript_id <> transcript_id, NULL, generation),
    transcript_id = coalesce(excluded.transcript_id, transcript_id), problem = excluded.problem,
    retry = excluded.retry, shape = excluded.shape, scan = excluded.scan, spans = excluded.spans,
    archived = archived AND problem IS NULL
        AND (size, mtime_ns, identity, spans) IS (excluded.size, excluded.mtime_ns, excluded.identity, excluded.spans)
"""


@dataclass(frozen=True)
class FileInfo:
    """The columns of `files` that come from reading."""

    identity: Identity | None = None
    problem: str | None = None
    retry: bool = False
    shape: str | None = None
    scan: str | None = None
    spans: str | None = None


def transcript_id_of(agent: str, identity: Identity) -> str:
    return stable_id(agent, identity.session_id, identity.part)


def storable(identity: Identity) -> Identity:
    """Raises what the ledger would raise later."""
    return msgspec.json.decode(msgspec.json.encode(identity), type=Identity)


def stored_name(path: Path) -> str:
    """SQLite and Parquet take only UTF-8, and a file's name may be any bytes."""
    return os.fsencode(path).decode("utf-8", "backslashreplace")


def modified_ns(status: os.stat_result) -> int:
    """A wrong clock can date a file past the year 2262, which SQLite's integers cannot hold."""
    return max(0, min(status.st_mtime_ns, _LARGEST_INTEGER))


def first_records(path: Path, lines: int = _HEAD_LINES) -> Iterator[Record | Skipped]:
    with open_transcript(path) as stream:
        for place, line in islice(read_lines(stream), lines):
            if line is None or line.endswith(b"\n") or is_complete(line):
                yield from records_on(place, line)


def read_file_info(source: Source, path: Path) -> FileInfo:
    if stored_name(path) != str(path):
        return FileInfo(problem="its path is not UTF-8; rename it")
    try:
        identity = source.identify(path, (record for record in first_records(path) if isinstance(record, Record)))
        return FileInfo(storable(identity)) if identity else _why_no_identity(source, path)
    except (*READ_ERRORS, UnreadableError) as error:
        return failed_file_info(error)
    except (*SHAPE_ERRORS, msgspec.MsgspecError):
        first = next((record.data for record in first_records(path) if isinstance(record, Record)), None)
        return FileInfo(problem=NOT_UNDERSTOOD, shape=shape_of(first))


def failed_file_info(error: Exception) -> FileInfo:
    problem = error if isinstance(error, UnreadableError) else unreadable(error)
    return FileInfo(problem=str(problem), retry=isinstance(error, OSError))


def note_file(ledger: Ledger, agent: str, path: Path, size: int, mtime_ns: int, info: FileInfo) -> None:
    """A row that was archived stays so only if nothing about it has changed."""
    encoded = cwd = transcript_id = None
    if identity := info.identity:
        # A remote's address may carry a token.
        identity.repository_url = identity.repository_url and re.sub(
            r"^(\w+://)?[^/]*@", r"\1", identity.repository_url
        )
        encoded, transcript_id = msgspec.json.encode(identity).decode(), transcript_id_of(agent, identity)
        if cwd := recorded_folder(identity.cwd):
            note_folder(ledger, cwd, identity.in_repository, identity.repository_url)
    file = (stored_name(path), transcript_id if info.spans else "", agent, size, mtime_ns)
    read = (info.problem, info.retry, info.shape, info.scan, info.spans)
    ledger.execute(_NOTE_FILE, (*file, encoded, cwd, transcript_id, *read))


def known_excerpts(ledger: Ledger, path: Path) -> dict[str, str | None]:
    """The spans of each transcript in a file that holds several. One that could not be archived counts as changed."""
    query = "SELECT excerpt, iif(problem IS NULL, spans, NULL) FROM files WHERE path = ? AND excerpt <> ''"
    return dict(map(tuple, ledger.execute(query, (str(path),))))


def _why_no_identity(source: Source, path: Path) -> FileInfo:
    """An empty file, or one of bookkeeping that the reader knows, holds no session yet and has no problem."""
    problem = None
    for event in events_of(source.reader(Identity(path.stem)), first_records(path)):
        if isinstance(event, Skipped):
            if event.problem == "unknown":
                return FileInfo(problem=NOT_UNDERSTOOD, shape=event.shape)
            problem = problem or f"line {event.place.line}: {event.reason}"
    return FileInfo(problem=problem)


# Whether a session may be read.


class Consent:
    def __init__(self, home: Home, ledger: Ledger) -> None:
        self._tracking, self._projects = Tracking(ledger), Projects(ledger)
        self._own_calls = normalize(str(home.model_calls))
        self._handed_in = tracking_of_handed_in(ledger)
        self._rules: dict[tuple[str, str | None, bool], Rule | None] = {}

    def is_own_call(self, folder: str | None) -> bool:
        return folder is not None and is_within(folder, self._own_calls)

    def rule_for(self, agent: str, folder: str | None, imported: bool = False) -> Rule | None:
        if (key := (agent, folder, imported)) not in self._rules:
            tracking = self._handed_in if is_handed_in(agent, imported) else self._tracking
            rule = tracking.rule_for(agent, folder, self._projects.place(folder).project)
            self._rules[key] = None if self.is_own_call(folder) else rule
        return self._rules[key]


def is_handed_in(agent: str, imported: bool) -> bool:
    source = installed_sources().get(agent)
    return imported or (source is not None and not source.needs_tracking)


def is_read_under(source: Source, tracking: Tracking) -> bool:
    """Whether any of its sessions may be."""
    return tracking.covers_agent(source.name) or not source.needs_tracking
