"""Takes in transcripts from elsewhere, once. Their folder may have any layout, so their content tells them apart."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from harvest_assets.ingest.file_identity import failed_file_info, first_records, stored_name
from harvest_assets.ingest.survey import changed_files, present_roots, survey_files
from harvest_assets.sources.events import Record, Skipped, Turn
from harvest_assets.sources.protocol import Identity, Source
from harvest_assets.sources.reading import SHAPE_ERRORS, events_of
from harvest_assets.sources.registry import installed_sources
from harvest_assets.store.archive import READ_ERRORS, UnreadableError
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, transaction
from harvest_assets.store.tracking import Tracking

_PROBED_LINES = 200
_LOGS = (".jsonl", ".jsonl.zst")
_ENDINGS = (*_LOGS, ".json", ".db")
_FOUND = "SELECT DISTINCT identity ->> 'session_id' FROM files WHERE imported AND identity NOT NULL"
_PROBLEMS = "SELECT path, problem FROM files WHERE imported AND problem NOT NULL"


@dataclass
class Imported:
    sessions: int = 0  # New, or read again because they were imported before.
    already_held: int = 0
    left_out: int = 0  # Forgotten, or of a project that the user untracked.
    unreadable_files: list[dict[str, str]] = field(default_factory=list)


@contextmanager
def importing(home: Home, ledger: Ledger, path: Path, sources: Sequence[Source]) -> Iterator[Imported]:
    """While it is open, the files are pending work. The caller holds the run lock, and does that work."""
    imported = Imported()
    try:
        for source, files in _files_by_source(ledger, path, sources, imported).items():
            with transaction(ledger):
                survey_files(ledger, source, [(file, file.stat()) for file in files])
                ledger.executemany("UPDATE files SET imported = 1 WHERE path = ?", [(stored_name(f),) for f in files])
        found = {session_id for (session_id,) in ledger.execute(_FOUND)}
        taken = {file.identity.session_id for file in changed_files(home, ledger) if file.imported}
        held = {session_id for (session_id,) in ledger.execute("SELECT session_id FROM transcripts")}
        imported.sessions, imported.already_held = len(taken), len((found - taken) & held)
        imported.left_out = len(found - taken - held)
        yield imported
        imported.unreadable_files += map(dict, ledger.execute(_PROBLEMS))
    finally:
        ledger.execute("DELETE FROM files WHERE imported")


def _files_by_source(
    ledger: Ledger, path: Path, sources: Sequence[Source], imported: Imported
) -> dict[Source, list[Path]]:
    tracking, found = Tracking(ledger), defaultdict(list)
    watched = {
        file.resolve()
        for source in installed_sources().values()
        for root in present_roots(source, tracking)
        for file in source.discover(root)
    }
    files = _candidates(path, sources)
    if files and files <= watched:
        raise HarvestError(f"Harvest reads {path} where it is. See: harvest projects")
    for file in sorted(files - watched):
        try:
            found[_source_of(file, sources)].append(file)
        except (*READ_ERRORS, UnreadableError) as error:
            if file == path or file.name.lower().endswith(_LOGS):  # Most `.json` files are settings.
                imported.unreadable_files.append({"path": str(file), "problem": str(failed_file_info(error).problem)})
    return found


def _candidates(path: Path, sources: Sequence[Source]) -> set[Path]:
    if not path.is_dir():
        return {path} if path.is_file() else set()
    named = {
        Path(folder, name) for folder, _, names in os.walk(path) for name in names if name.lower().endswith(_ENDINGS)
    }
    return {file for file in named.union(*(source.discover(path) for source in sources)) if file.is_file()}


def _source_of(path: Path, sources: Sequence[Source]) -> Source:
    """The one that finds a session in the file's first lines, and the most turns."""
    if databases := [source for source in sources if source.is_database(path)]:
        return _source_of_database(path, databases)
    start = list(first_records(path, _PROBED_LINES))
    scores = {source: _score(source, path, start) for source in sources}
    best = max(scores, key=lambda source: scores[source])
    if not scores[best]:
        whole = any(isinstance(record, Record) for record in start)
        first = next((record for record in start if isinstance(record, Skipped) and not whole), None)
        raise UnreadableError(first.reason if first else "no source finds a session in it")
    return best


def _source_of_database(path: Path, sources: Sequence[Source]) -> Source:
    for source in sources:
        with suppress(*SHAPE_ERRORS, UnreadableError):
            if any(source.sessions_in(path)):
                return source
    raise UnreadableError("no source finds a session in it")


def _score(source: Source, path: Path, start: list[Record | Skipped]) -> int:
    identity = _first_identity(source, path, [record for record in start if isinstance(record, Record)])
    if identity is None or identity.document:  # A document's lines are no records to count.
        return int(identity is not None)
    events = list(events_of(source.reader(identity), start))
    turns = sum(isinstance(event, Turn) for event in events)
    understood = not any(isinstance(event, Skipped) and event.problem == "unknown" for event in events)
    return 2 * turns + understood


def _first_identity(source: Source, path: Path, records: list[Record]) -> Identity | None:
    if not source.is_shared(path):
        with suppress(*SHAPE_ERRORS, UnreadableError):
            return source.identify(path, iter(records))
        return None
    for record in records:
        with suppress(*SHAPE_ERRORS):
            if owner := source.owner(path, record, None):
                return owner
    return None
