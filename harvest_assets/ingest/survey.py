"""Looks at the agents' folders. Only the start of a new or changed file is read, for its day and its project."""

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
from harvest_assets.ingest.file_identity import (
    NOT_UNDERSTOOD,
    Consent,
    FileInfo,
    failed_file_info,
    is_handed_in,
    is_read_under,
    known_excerpts,
    modified_ns,
    note_file,
    read_file_info,
    storable,
    stored_name,
    transcript_id_of,
)
from harvest_assets.ingest.repositories import note_repositories
from harvest_assets.ingest.shared_files import survey_shared_file
from harvest_assets.sources.protocol import Identity, Source
from harvest_assets.sources.reading import SHAPE_ERRORS
from harvest_assets.sources.registry import installed_sources
from harvest_assets.store.archive import UnreadableError, state_of
from harvest_assets.store.clock import now
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, transaction
from harvest_assets.store.projects import Projects
from harvest_assets.store.state import Key
from harvest_assets.store.tracking import ANY_AGENT, INTAKE_DUE, Tracking

# Notes each session of an agent's database as a file of its own, to be tracked, archived and forgotten alone.


def survey_database(ledger: Ledger, source: Source, path: Path, status: os.stat_result) -> None:
    """A session's revision takes the place of an excerpt's spans. While the file is unreadable, its sessions stay."""
    file, modified = (source.name, path), modified_ns(status)
    try:
        sessions = [each._replace(identity=storable(each.identity)) for each in source.sessions_in(path)]
    except (OSError, UnreadableError) as error:
        note_file(ledger, *file, status.st_size, modified, failed_file_info(error))
        return
    except (*SHAPE_ERRORS, msgspec.MsgspecError):
        note_file(ledger, *file, status.st_size, modified, FileInfo(problem=NOT_UNDERSTOOD, shape="a database"))
        return
    with transaction(ledger):
        known = known_excerpts(ledger, path)
        for identity, revision, changed_at in sessions:
            marked = f"{source.version} {revision}"
            if known.pop(transcript_id_of(source.name, identity), None) != marked:
                changed_ns = int(changed_at.timestamp()) * 10**9 if changed_at else modified
                note_file(ledger, *file, 0, changed_ns, FileInfo(identity, spans=marked))
        ledger.executemany("DELETE FROM files WHERE path = ? AND excerpt = ?", [(str(path), key) for key in known])
        note_file(ledger, *file, status.st_size, modified, FileInfo())


# A prompt history stands in for a transcript only while there is none.

# Old history lines name no session. Agents delete the oldest transcripts first, so those of a folder and day are
# taken only if they are older than every transcript of that folder.
_SUPERSEDED = """
WITH described AS (
    SELECT transcript_id, agent, cwd, identity ->> 'session_id' AS session_id, identity ->> 'stand_in' AS stand_in,
           identity ->> 'subagent' AND identity ->> 'part' <> '' AS side_file,
           substr(identity ->> 'started_at', 1, 10) AS day, held
    FROM (
        SELECT transcript_id, agent, cwd, identity, 1 AS held FROM transcripts
        UNION ALL SELECT transcript_id, agent, cwd, identity, 0 FROM files WHERE identity NOT NULL AND NOT archived
    )
),
real AS MATERIALIZED (SELECT * FROM described WHERE stand_in IS NULL AND (held OR :on_disk)),
oldest AS MATERIALIZED (SELECT agent, cwd, min(day) AS day FROM real GROUP BY agent, cwd)
SELECT transcript_id FROM described
WHERE stand_in = 'session' AND (agent, session_id) IN (SELECT agent, session_id FROM real WHERE NOT side_file)
UNION SELECT transcript_id FROM described d JOIN oldest o USING (agent, cwd) WHERE stand_in = 'day' AND d.day >= o.day
"""
# One stays while a decision rests on it alone. The next mining finds that lesson in the transcript, and frees it.
_REPLACEABLE = """
SELECT * FROM transcripts JOIN superseded_stand_ins USING (transcript_id)
WHERE transcript_id NOT IN (
    SELECT transcript_id FROM superseded_stand_ins
    JOIN members m USING (transcript_id) JOIN learnings USING (learning_id)
    WHERE decided AND NOT EXISTS (
        SELECT 1 FROM members WHERE learning_id = m.learning_id AND match_key = m.match_key
            AND transcript_id NOT IN (SELECT transcript_id FROM superseded_stand_ins)
    )
)
"""


def superseded_stand_ins(ledger: Ledger) -> set[str]:
    """The stand-ins whose transcript is on disk, in the archive, or was once in the archive."""
    for_good = ledger.execute("SELECT transcript_id FROM superseded_stand_ins")
    return {key for (key,) in [*for_good, *ledger.execute(_SUPERSEDED, {"on_disk": True})]}


def replaced_stand_ins(ledger: Ledger) -> list[sqlite3.Row]:
    """The stand-ins whose transcript has arrived since, and that may be removed. Inside the caller's transaction."""
    superseded = ledger.execute(_SUPERSEDED, {"on_disk": False}).fetchall()
    ledger.executemany("INSERT OR IGNORE INTO superseded_stand_ins VALUES (?)", superseded)
    return ledger.execute(_REPLACEABLE).fetchall()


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
    infos = [(path, status, read_file_info(source, path)) for path, status in files if path not in several]
    if infos:
        with transaction(ledger):
            for path, status, info in infos:
                note_file(ledger, source.name, path, status.st_size, modified_ns(status), info)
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
        note_file(ledger, source.name, path, row["size"], row["mtime_ns"], failed_file_info(error))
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
