"""Looks at the agents' folders. Only the head of a new or changed file is read, for its day and its project."""

import os
import re
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

import msgspec

from harvest_assets.sources.events import Record
from harvest_assets.sources.jsonl import read_records
from harvest_assets.sources.protocol import Identity, Source
from harvest_assets.sources.reading import SHAPE_ERRORS
from harvest_assets.sources.registry import installed_sources
from harvest_assets.store.archive import READ_ERRORS, UnreadableError, open_transcript, unreadable
from harvest_assets.store.clock import now
from harvest_assets.store.file_paths import is_within, normalize
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger, transaction
from harvest_assets.store.projects import Projects, note_folder, recorded_folder
from harvest_assets.store.tracking import Tracking
from harvest_assets.work.calendar import partition_of

RECENT = timedelta(days=7)
_HEAD_LINES = 5000

_UNARCHIVED = """
SELECT f.*, t.day, t.mined FROM files f LEFT JOIN transcripts t USING (transcript_id)
WHERE NOT f.archived AND f.identity IS NOT NULL
  AND f.identity ->> 'session_id' NOT IN (SELECT session_id FROM forgotten_sessions)
"""
_NOTE_FILE = """
INSERT INTO files (path, agent, size, mtime_ns, identity, cwd, transcript_id, problem) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (path) DO UPDATE SET
    size = excluded.size, mtime_ns = excluded.mtime_ns, identity = excluded.identity, cwd = excluded.cwd,
    generation = iif(excluded.transcript_id <> transcript_id, NULL, generation),
    transcript_id = coalesce(excluded.transcript_id, transcript_id), problem = excluded.problem, archived = 0
"""


@dataclass(frozen=True)
class ChangedFile:
    """A tracked file that holds something the archive lacks."""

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


def agent_roots(source: Source) -> list[Path]:
    return source.roots(Path.home(), os.environ)


def survey(ledger: Ledger, untracked_agents: bool = False) -> None:
    """Brings the ledger's list of files up to date with the disk."""
    tracking = Tracking(ledger)
    for source in installed_sources().values():
        if untracked_agents or tracking.covers_agent(source.name):
            for root in filter(Path.is_dir, agent_roots(source)):
                survey_root(ledger, source, root)


def survey_root(ledger: Ledger, source: Source, root: Path) -> None:
    known = {
        row["path"]: row
        for row in ledger.execute(
            "SELECT path, size, mtime_ns, problem IS NOT NULL AND NOT archived AS retry FROM files "
            "WHERE agent = ?1 AND substr(path, 1, length(?2)) = ?2",
            (source.name, f"{root}{os.sep}"),
        )
    }
    heads = []
    for path, status in _present_files(source, root):
        row = known.pop(str(path), None)
        if not row or row["retry"] or (row["size"], row["mtime_ns"]) != (status.st_size, status.st_mtime_ns):
            heads.append((path, status, *_identify(source, path)))
    if heads or known:
        with transaction(ledger):
            ledger.executemany("DELETE FROM files WHERE path = ?", [(path,) for path in known])
            for head in heads:
                _note_file(ledger, source, *head)


def changed_files(home: Home, ledger: Ledger) -> list[ChangedFile]:
    """In the order of arrival: by start, and a parent before the longer fork that shares its start."""
    tracking, projects = Tracking(ledger), Projects(ledger)
    own_calls = normalize(str(home.model_calls))
    rules = {
        (agent, cwd): tracking.rule_for(agent, cwd, projects.place(cwd).project)
        for agent, cwd in ledger.execute("SELECT DISTINCT agent, cwd FROM files WHERE NOT archived")
        if not (cwd and is_within(cwd, own_calls))
    }
    changed = [
        _changed_file(row, recent_since=(rule.first_run_at or now()) - RECENT)
        for row in ledger.execute(_UNARCHIVED)
        if (rule := rules.get((row["agent"], row["cwd"])))
    ]
    return sorted(changed, key=lambda file: (file.started_at, file.size, file.path))


def _changed_file(row: sqlite3.Row, recent_since: datetime) -> ChangedFile:
    identity = msgspec.json.decode(row["identity"], type=Identity)
    modified = datetime.fromtimestamp(row["mtime_ns"] / 1e9, UTC)
    started_at = identity.started_at or modified
    return ChangedFile(
        **{key: row[key] for key in ("path", "agent", "size", "mtime_ns", "cwd", "transcript_id", "generation")},
        identity=identity,
        started_at=started_at,
        day=row["day"] or partition_of(started_at),
        wanted=bool(row["mined"]) or modified >= recent_since,
    )


def _present_files(source: Source, root: Path) -> Iterator[tuple[Path, os.stat_result]]:
    for path in source.discover(root):
        try:
            yield path, path.stat()
        except OSError:
            continue  # Deleted since it was listed, or a link to nothing.


def _identify(source: Source, path: Path) -> tuple[Identity | None, str | None]:
    """The file's identity, or why it cannot be read."""
    try:
        with open_transcript(path) as stream:
            head = (record for record in islice(read_records(stream), _HEAD_LINES) if isinstance(record, Record))
            identity = source.identify(path, head)
        # The round trip proves that it can be stored.
        return msgspec.json.decode(msgspec.json.encode(identity), type=Identity | None), None
    except READ_ERRORS as error:
        return None, str(unreadable(error))
    except UnreadableError as error:
        return None, str(error)
    except (*SHAPE_ERRORS, msgspec.MsgspecError):
        return None, "its first records have an unexpected shape"


def _note_file(
    ledger: Ledger, source: Source, path: Path, status: os.stat_result, identity: Identity | None, problem: str | None
) -> None:
    encoded = cwd = transcript_id = None
    if identity:
        # A remote's address may carry a token.
        identity.repository_url = identity.repository_url and re.sub(
            r"^(\w+://)?[^/]*@", r"\1", identity.repository_url
        )
        encoded = msgspec.json.encode(identity).decode()
        transcript_id = stable_id(source.name, identity.session_id, identity.part)
        if cwd := recorded_folder(identity.cwd):
            note_folder(ledger, cwd, identity.in_repository, identity.repository_url)
    row = (str(path), source.name, status.st_size, status.st_mtime_ns, encoded, cwd, transcript_id, problem)
    ledger.execute(_NOTE_FILE, row)
