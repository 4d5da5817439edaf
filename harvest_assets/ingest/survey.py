"""Looks at the agents' folders. Only the head of a new or changed file is read, for its day and its project."""

import os
import sqlite3
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from harvest_assets.ingest.calendar import partition_of
from harvest_assets.ingest.database_files import survey_database
from harvest_assets.ingest.file_identity import (
    Consent,
    failed_head,
    is_handed_in,
    is_read_under,
    modified_ns,
    note_file,
    read_head,
    stored_name,
)
from harvest_assets.ingest.repositories import note_repositories
from harvest_assets.ingest.shared_files import survey_shared_file
from harvest_assets.ingest.stand_ins import superseded_stand_ins
from harvest_assets.sources.protocol import Identity, Source
from harvest_assets.sources.registry import installed_sources
from harvest_assets.store.archive import state_of
from harvest_assets.store.clock import now
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, transaction
from harvest_assets.store.projects import Projects
from harvest_assets.store.state import Key
from harvest_assets.store.tracking import ANY_AGENT, INTAKE_DUE, Tracking

_IDENTIFIED_WITH = Key("identified", str)  # For each folder of an agent: its reader and the state of its indexes.
RECENT = timedelta(days=7)

_KNOWN = """
SELECT path, size, mtime_ns, (SELECT max(retry) FROM files WHERE path = f.path) AS retry FROM files f
WHERE agent = ?1 AND excerpt = '' AND substr(path, 1, length(?2)) = ?2 AND NOT imported
"""
_UNREAD = "SELECT path, excerpt FROM files WHERE agent = ? AND problem NOT NULL AND generation IS NULL AND NOT imported"
_NOT_UNDERSTOOD = "SELECT count(*) FROM files WHERE agent = ? AND shape NOT NULL"
# An import never touches a transcript that this machine's own agent wrote.
_UNARCHIVED = """
SELECT f.*, t.day, t.mined, f.identity ->> 'session_id' AS session_id, f.identity ->> 'workspace' AS workspace
FROM files f LEFT JOIN transcripts t USING (transcript_id)
WHERE NOT f.archived AND f.identity IS NOT NULL AND NOT (f.imported AND t.imported IS 0)
  AND f.identity ->> 'session_id' NOT IN (SELECT session_id FROM forgotten_sessions)
  AND NOT (
      f.identity ->> 'subagent'
      AND coalesce(f.identity ->> 'parent_session_id', '') IN (SELECT session_id FROM forgotten_sessions)
  )
  AND f.transcript_id NOT IN (SELECT transcript_id FROM superseded_stand_ins)
"""


@dataclass(frozen=True)
class ChangedFile:
    """A tracked file, or an excerpt of one, that holds something the archive lacks."""

    path: str
    agent: str
    size: int
    mtime_ns: int
    identity: Identity
    started_at: datetime
    cwd: str | None
    transcript_id: str
    generation: int | None
    day: str
    wanted: bool  # `run` mines it. Otherwise it is only archived, and waits for `backfill`.
    excerpt: str = ""
    spans: str | None = None
    imported: bool = False


def agent_roots(source: Source, tracking: Tracking | None = None) -> list[Path]:
    """The folders in which an agent keeps transcripts. With `tracking`, also the roots inside tracked folders."""
    rules = tracking.rules if tracking else []
    folders = [
        Path(rule.path) for rule in rules if rule.included and rule.path and rule.agent in (ANY_AGENT, source.name)
    ]
    inside = [root for folder in folders for root in source.project_roots(folder)]
    return list(dict.fromkeys([*source.roots(Path.home(), os.environ), *inside]))


def present_roots(source: Source, tracking: Tracking) -> list[Path]:
    # Unlike `Path.is_dir`, this does not raise for a project that the user may not enter.
    return list(filter(os.path.isdir, agent_roots(source, tracking)))


def survey(ledger: Ledger, untracked_agents: bool = False) -> None:
    """Brings the ledger's list of files up to date with the disk."""
    tracking = Tracking(ledger)
    for source in installed_sources().values():
        is_read = is_read_under(source, tracking)
        if is_read or untracked_agents:
            (before,) = ledger.execute(_NOT_UNDERSTOOD, (source.name,)).fetchone()
            for root in (roots := present_roots(source, tracking)):
                survey_root(ledger, source, root)
            _drop_stale_problems(ledger, source, roots)
            # No other change would start the run whose check reports them.
            if is_read and ledger.execute(_NOT_UNDERSTOOD, (source.name,)).fetchone()[0] > before:
                INTAKE_DUE.set(ledger, f"new files of {source.name} are not understood")
    note_repositories(ledger)


def survey_root(ledger: Ledger, source: Source, root: Path) -> None:
    known = {row["path"]: row for row in ledger.execute(_KNOWN, (source.name, f"{root}{os.sep}"))}
    # A mended reader, or a changed index, may identify an unchanged file differently.
    basis_key, basis = _IDENTIFIED_WITH.of(source.name, root), f"{source.version} {state_of(source.indexes(root))}"
    outdated = basis_key.get(ledger) != basis
    changed = []
    for path, status in _present_files(source, root):
        row = known.pop(stored_name(path), None)
        if (
            outdated
            or not row
            or row["retry"]
            or (row["size"], row["mtime_ns"]) != (status.st_size, modified_ns(status))
        ):
            changed.append((path, status))
    if known:
        with transaction(ledger):
            for row in known.values():
                _note_absence(ledger, source, row)
    survey_files(ledger, source, changed)
    if outdated:
        basis_key.set(ledger, basis)


def survey_files(ledger: Ledger, source: Source, files: Sequence[tuple[Path, os.stat_result]]) -> None:
    several = {path: survey_one for path, _ in files if (survey_one := _survey_of_several(source, path))}
    heads = [(path, status, read_head(source, path)) for path, status in files if path not in several]
    if heads:
        with transaction(ledger):
            for path, status, head in heads:
                note_file(ledger, source.name, path, status.st_size, modified_ns(status), head)
    for path, status in files:
        if path in several:
            several[path](ledger, source, path, status)


def _survey_of_several(source: Source, path: Path) -> Callable[[Ledger, Source, Path, os.stat_result], None] | None:
    """How to survey a file that holds several transcripts."""
    if stored_name(path) != str(path):
        return None
    return survey_database if source.is_database(path) else survey_shared_file if source.is_shared(path) else None


def changed_files(home: Home, ledger: Ledger) -> list[ChangedFile]:
    """The files with something new, in the order of arrival: by start, and a parent before the longer fork that shares
    its start.
    """
    consent, projects, changed = Consent(home, ledger), Projects(ledger), []
    for row in ledger.execute(_UNARCHIVED):
        folder = projects.assigned_folder(row["agent"], row["session_id"], row["workspace"]) or row["cwd"]
        if rule := consent.rule_for(row["agent"], folder, bool(row["imported"])):
            changed.append(_changed_file(row, recent_since=(rule.first_run_at or now()) - RECENT))
    if any(file.identity.stand_in for file in changed):
        superseded = superseded_stand_ins(ledger)
        changed = [file for file in changed if file.transcript_id not in superseded]
    return sorted(changed, key=lambda file: (file.started_at, file.size, file.path))


def _changed_file(row: sqlite3.Row, recent_since: datetime) -> ChangedFile:
    identity = msgspec.json.decode(row["identity"], type=Identity)
    modified = datetime.fromtimestamp(row["mtime_ns"] / 1e9, UTC)
    started_at = identity.started_at or modified
    same = ("path", "agent", "size", "mtime_ns", "cwd", "transcript_id", "generation", "excerpt", "spans")
    return ChangedFile(
        **{key: row[key] for key in same},
        identity=identity,
        started_at=started_at,
        day=row["day"] or partition_of(started_at),
        wanted=bool(row["mined"]) or modified >= recent_since or is_handed_in(row["agent"], bool(row["imported"])),
        imported=bool(row["imported"]),
    )


def _note_absence(ledger: Ledger, source: Source, row: sqlite3.Row) -> None:
    """A file in a folder that cannot be listed is not deleted, and the archive must not mirror that."""
    path = Path(row["path"])
    try:
        with suppress(FileNotFoundError, NotADirectoryError):
            os.scandir(path.parent).close()
    except OSError as error:
        note_file(ledger, source.name, path, row["size"], row["mtime_ns"], failed_head(error))
    else:
        ledger.execute("DELETE FROM files WHERE path = ?", (row["path"],))


def _drop_stale_problems(ledger: Ledger, source: Source, roots: list[Path]) -> None:
    """A root that is gone is not surveyed, so its unread files would be complained of for ever."""
    for path, excerpt in ledger.execute(_UNREAD, (source.name,)).fetchall():
        if not any(map(Path(path).is_relative_to, roots)) and not os.path.lexists(path):
            ledger.execute("DELETE FROM files WHERE path = ? AND excerpt = ?", (path, excerpt))


def _present_files(source: Source, root: Path) -> Iterator[tuple[Path, os.stat_result]]:
    for path in source.discover(root):
        try:
            status = path.stat()
        except OSError:
            continue  # Deleted since it was listed, or a link to nothing.
        if stat.S_ISREG(status.st_mode):  # Opening a pipe would wait for ever.
            yield path, status
