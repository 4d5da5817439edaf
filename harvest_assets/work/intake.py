"""Archives what is new in the tracked files, moves their cursors, and writes each day's manifest."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import msgspec

from harvest_assets.sources.jsonl import parse_line
from harvest_assets.store import progress
from harvest_assets.store.archive import Generation, UnreadableError, archive_file, delete_archived
from harvest_assets.store.clock import stamp
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger, open_ledger, set_state, transaction
from harvest_assets.store.projects import Placement, Projects
from harvest_assets.store.tracking import INTAKE_DUE
from harvest_assets.work.manifest import generations_of, write_manifests
from harvest_assets.work.removal import deleted_transcripts, remove_transcripts
from harvest_assets.work.survey import ChangedFile, changed_files, survey

PUBLISH_DUE = "publish_due"
_THREADS = 2  # Hashing and compressing release the interpreter's lock.

_ADD_TRANSCRIPT = """
INSERT INTO transcripts (transcript_id, agent, session_id, identity, subagent, started_at, day, cwd)
VALUES (?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (transcript_id) DO UPDATE SET identity = excluded.identity, cwd = excluded.cwd WHERE cwd IS NULL
"""


@dataclass
class Intake:
    files: int = 0
    new_bytes: int = 0
    unreadable: int = 0


@dataclass(frozen=True)
class _Archived:
    file: ChangedFile
    generation: Generation | None = None
    new_bytes: int = 0
    problem: str | None = None


def take_in(home: Home) -> Intake:
    with open_ledger(home) as ledger:
        with transaction(ledger):
            ledger.execute("UPDATE tracked SET first_run_at = ? WHERE first_run_at IS NULL", (stamp(),))
            set_state(ledger, INTAKE_DUE, None)
            set_state(ledger, PUBLISH_DUE, "a run did not finish")
        survey(ledger)
        remove_transcripts(home, ledger, deleted_transcripts(home, ledger))
        for (gone,) in ledger.execute(
            "SELECT transcript_id FROM removals EXCEPT SELECT transcript_id FROM transcripts"
        ):
            delete_archived(home, gone)
        intake = archive_files(home, ledger, changed_files(home, ledger))
        _place_in_projects(ledger)
        write_manifests(home, ledger)
    return intake


def archive_files(home: Home, ledger: Ledger, files: list[ChangedFile]) -> Intake:
    by_transcript = defaultdict(list)
    for file in files:
        by_transcript[file.transcript_id].append(file)
    known = generations_of(ledger)
    intake = Intake()
    pool = ThreadPoolExecutor(_THREADS)
    try:
        groups = pool.map(lambda key: _archive(home, by_transcript[key], known.get(key, [])), by_transcript)
        for group in progress.counted("Archiving transcripts", groups, len(by_transcript)):
            for archived in group:
                _record(ledger, archived)
                intake.files += archived.problem is None
                intake.unreadable += archived.problem is not None
                intake.new_bytes += archived.new_bytes
    finally:
        pool.shutdown(cancel_futures=True)
    return intake


def _archive(home: Home, files: list[ChangedFile], known: list[Generation]) -> list[_Archived]:
    """The files of one transcript, in turn. A moved or compressed file continues the newest generation."""
    generations, results = {generation.number: generation for generation in known}, []
    for file in files:
        newest = max(generations, default=0)
        cursor = generations.get(file.generation or newest) or Generation(file.transcript_id, newest + 1, file.path)
        try:
            after = archive_file(home, Path(file.path), cursor, newest + 1, _is_complete)
        except UnreadableError as error:
            results.append(_Archived(file, problem=str(error)))
            continue
        generations[after.number] = after
        results.append(_Archived(file, after, after.length - (cursor.length if after.number == cursor.number else 0)))
    return results


def _is_complete(last_line: bytes) -> bool:
    values, problem = parse_line(last_line)
    return problem is None and all(isinstance(value, dict) for value in values)


def _record(ledger: Ledger, archived: _Archived) -> None:
    file, generation = archived.file, archived.generation
    with transaction(ledger):
        ledger.execute(
            "UPDATE files SET archived = 1, size = ?, mtime_ns = ?, generation = ?, problem = ? WHERE path = ?",
            (
                file.size,
                file.mtime_ns,
                generation.number if generation else file.generation,
                archived.problem,
                file.path,
            ),
        )
        if not generation:
            return
        identity = file.identity
        described = (identity.session_id, msgspec.json.encode(identity).decode(), identity.subagent)
        ledger.execute(
            _ADD_TRANSCRIPT, (file.transcript_id, file.agent, *described, stamp(file.started_at), file.day, file.cwd)
        )
        ledger.execute(
            "INSERT OR REPLACE INTO generations VALUES (?, ?, ?, ?, ?, ?, ?)", tuple(vars(generation).values())
        )
        held = ledger.execute(
            "SELECT sha256, source_path FROM generations WHERE transcript_id = ? ORDER BY number", (file.transcript_id,)
        )
        ledger.execute(
            "UPDATE transcripts SET revision = ?, mined = mined OR ? WHERE transcript_id = ?",
            (stable_id(*map(tuple, held), length=12), file.wanted, file.transcript_id),
        )


def _place_in_projects(ledger: Ledger) -> None:
    """Redone each time: a folder recorded later can show that an earlier one was only a subfolder."""
    projects = Projects(ledger)
    folders = defaultdict(set)
    for transcript_id, cwd in ledger.execute("SELECT transcript_id, cwd FROM files WHERE archived AND cwd IS NOT NULL"):
        folders[transcript_id].add(cwd)
    moved = []
    for transcript_id, cwd, *before in ledger.execute(
        "SELECT transcript_id, cwd, project, checkout, unresolved FROM transcripts"
    ):
        placement = projects.place(cwd)
        if any(projects.place(other).project != placement.project for other in folders[transcript_id]):
            placement = Placement(None, unresolved="its files record working folders of different projects")
        if placement != tuple(before):
            moved.append((*placement, transcript_id))
    with transaction(ledger):
        ledger.executemany(
            "UPDATE transcripts SET project = ?, checkout = ?, unresolved = ? WHERE transcript_id = ?", moved
        )
